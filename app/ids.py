"""Prefixed, time-ordered ids, such as `pay_01h455vb4pex5vsknk084sn02q`."""

from typeid import TypeID


def new_id(prefix: str) -> str:
    return str(TypeID(prefix))
