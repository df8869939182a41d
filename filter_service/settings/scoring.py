"""The settings that shape vectors. A database remembers them."""

import re
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

SMART = r"[nlabL][ntp][ncu]\.[nlabL][ntp][ncu]"

ENGLISH_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

ModelName = Literal["tfidf", "bm25", "lm", "lsi", "dense", "hybrid"]


class ScoringSettings(BaseModel):
    language: str = "english"
    model: ModelName = "tfidf"
    weighting: str | None = None
    """SMART notation, such as ntc.ntc. The default is 1 + log tf, smoothed idf, unit length."""
    pivot_slope: float = Field(default=0.2, ge=0, le=1)
    """For the SMART letter u."""
    bm25_k1: float = Field(default=1.2, ge=0, le=100)
    bm25_b: float = Field(default=0.75, ge=0, le=1)
    lm_mu: float | None = Field(default=None, ge=1, le=1e6)
    """Dirichlet's μ. The default is the mean length of a document."""
    lsi_dimensions: int = Field(default=150, ge=2, le=500)
    embedding_model: str = Field(default=ENGLISH_MODEL, min_length=1)
    """For dense and hybrid: an ONNX model's name on Hugging Face, or its folder."""
    embedding_revision: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")
    """The model's commit on Hugging Face, so that every process has the same weights."""
    query_prefix: str = ""
    document_prefix: str = ""
    """Unless these three are given, a database takes them from its embedding model."""
    alpha: float = Field(default=1.0, ge=0)
    beta: float = Field(default=0.75, ge=0)
    gamma: float = Field(default=0.15, ge=0)

    @model_validator(mode="after")
    def _weighting_applies(self) -> Self:
        if self.weighting is not None and not re.fullmatch(SMART, self.weighting):
            raise ValueError(
                f"weighting {self.weighting!r} is not SMART notation such as ntc.ntc: each half "
                "takes a tf letter (n, l, a, b, L), an idf letter (n, t, p) and n, c or u"
            )
        if self.weighting is not None and self.model in ("bm25", "lm"):
            raise ValueError(f"the model {self.model} has its own weights: leave weighting unset")
        return self
