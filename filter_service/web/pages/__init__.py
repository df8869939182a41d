"""The pages that people read and the forms that they send. Each module here has a `router`."""

from importlib import import_module
from pkgutil import iter_modules

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
for _module in iter_modules(__path__):
    router.include_router(import_module(f"{__name__}.{_module.name}").router)
