"""A few profiles, documents and votes, which between them call the kernels of everyday work."""

from filter_service.interface import Service
from filter_service.model import Document, Profile


def rehearse(scratch: Service) -> None:
    words, rule = Profile(id="words", query="oil prices"), Profile(id="rule", rule="oil -gas")
    texts = ("Gas prices fall", "Crude oil prices rise", "Olive oil", "Oil prices fall")
    documents = [Document(id=str(number), text=text) for number, text in enumerate(texts)]
    scratch.subscribe([words, rule])
    scratch.publish(documents[:3])
    scratch.feedback("words", "1", True)
    scratch.feedback("words", "2", False)
    scratch.publish(documents[3:])
