"""Compares JSON with the types in Stripe's SDK, which Stripe generates from its API's specification.

It is stricter than the SDK in two ways: an enum takes only its listed values, and a parameter is empty only where
the SDK lists the empty text.
"""

import importlib
import sys
import typing
from functools import cache
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, NotRequired, Union, get_args, get_origin

import stripe
import stripe.params.checkout
from stripe._stripe_object import UntypedStripeObject
from typing_extensions import is_typeddict


def request_problems(method, path, params):
    declared = params_type(method, path)
    if declared is None:
        return [f"{method} {path}: the SDK has no such call"]
    return list(_problems(_as_sent(params), declared, declared.__name__, in_request=True))


def params_type(method, path):
    package = stripe.params.checkout if "checkout/" in path else stripe.params
    collection, *rest = path.removeprefix("/v1/").removeprefix("checkout/").split("/")
    match method.lower(), rest:
        case "get", []:
            verb = "list" if collection.endswith("s") else "retrieve"
        case "get", [_]:
            verb = "retrieve"
        case "get", [_, nested]:
            verb = f"list_{nested}"
        case "post", []:
            verb = "create"
        case "post", [_, verb]:
            pass
        case _:
            return None
    return getattr(package, f"{_class_name(collection.removesuffix('s'))}{_class_name(verb)}Params", None)


def reply_problems(body):
    """For an object, a list, an error or an event."""
    if "error" in body:
        # The same schema as `ErrorObject`, but with the codes listed.
        return list(_problems(body["error"], stripe.PaymentIntent.LastPaymentError, "error"))
    if body["object"] == "list":
        page = _problems(body | {"data": []}, stripe.ListObject, "list", also={"object": Literal["list"]})
        return [*page, *(problem for item in body["data"] for problem in reply_problems(item))]
    if body["object"] == "v2.core.event":
        return _thin_event_problems(body)
    inside = reply_problems(body["data"]["object"]) if body["object"] == "event" else []
    package, _, name = body["object"].rpartition(".")
    declared = getattr(getattr(stripe, package) if package else stripe, _class_name(name))
    return [*_problems(body, declared, body["object"]), *inside]


def listed(owner, name):
    """The values of an enum."""
    return {value for each in _choices(fields(owner)[name]) if get_origin(each) is Literal for value in get_args(each)}


@cache
def fields(owner):
    names = _Names(vars(typing) | vars(sys.modules[owner.__module__]))
    annotations = vars(owner).get("__annotations__", {})
    return {name: _resolved(each, names) for name, each in annotations.items() if name.islower() and name[0] != "_"}


def _thin_event_problems(event):
    try:
        importlib.import_module(f"stripe.events._{event['type'].replace('.', '_')}_event")
    except ModuleNotFoundError:
        return [f"the SDK has no thin event {event['type']}"]
    core = importlib.import_module("stripe.v2.core._event")
    return list(_problems(event, core.Event, "thin event", also={"related_object": core.RelatedObject}))


def _problems(value, declared, where, in_request=False, also=None):
    choices = _choices(declared)
    if isinstance(value, dict) and stripe.ListObject in map(get_origin, choices):
        yield from reply_problems(value)
    elif isinstance(value, dict):
        shapes = [each for each in choices if _is_shape(each)]
        shapes = [each for each in shapes if getattr(each, "OBJECT_NAME", "") == value.get("object")] or shapes
        found = [list(_dict_problems(value, shape, where, in_request, also or {})) for shape in shapes]
        yield from min(found, key=len, default=[f"{where} cannot be an object"])
    elif isinstance(value, list):
        if not (lists := [each for each in choices if get_origin(each) is list]):
            yield f"{where} cannot be a list"
            return
        for index, item in enumerate(value):
            yield from _problems(item, get_args(lists[0])[0], f"{where}[{index}]", in_request)
    elif not _scalar_fits(value, choices, in_request):
        yield f"{where} cannot be {value!r}"


def _scalar_fits(value, choices, in_request):
    values = [literal for each in choices if get_origin(each) is Literal for literal in get_args(each)]
    if isinstance(value, str) and (any(values) or (in_request and not value)):
        return value in values
    return type(value) in choices


def _dict_problems(value, shape, where, in_request, also):
    if get_origin(shape) in (dict, UntypedStripeObject):
        if (of_each := get_args(shape)[-1]) is not Any:
            for name, item in value.items():
                yield from _problems(item, of_each, f"{where}.{name}")
        return
    declared = fields(shape) | also
    for name, item in value.items():
        if name in declared:
            yield from _problems(item, declared[name], f"{where}.{name}", in_request)
        else:
            yield f"{where}.{name} is unknown"
    for name in declared.keys() - value.keys():
        if get_origin(declared[name]) is not NotRequired and (in_request or NoneType not in _choices(declared[name])):
            yield f"{where}.{name} is missing"


def _is_shape(declared):
    if get_origin(declared) in (dict, UntypedStripeObject) or is_typeddict(declared):
        return True
    return isinstance(declared, type) and declared.__module__.startswith("stripe")


def _choices(declared):
    if get_origin(declared) in (Union, UnionType, NotRequired):
        return [choice for each in get_args(declared) for choice in _choices(each)]
    return [declared]


class _Names(dict):
    """A module's names, and the resources that it imports only for type checkers."""

    def __missing__(self, name):
        if name[0].islower() or name == "None":
            raise KeyError(name)
        # The few that are not exported belong to products that the simulator does not have.
        return getattr(stripe, name.removesuffix("Resource"), stripe.StripeObject)


def _resolved(declared, names):
    if isinstance(declared, ForwardRef):
        return _resolved(eval(declared.__forward_arg__, {}, names), names)
    origin = get_origin(declared)
    if origin not in (Union, UnionType, NotRequired, list, dict):
        return declared
    inner = tuple(_resolved(each, names) for each in get_args(declared))
    return (Union if origin is UnionType else origin)[inner if len(inner) > 1 else inner[0]]


def _as_sent(params):
    """The SDK leaves out whatever is None."""
    if not isinstance(params, dict):
        return params
    return {name: _as_sent(value) for name, value in params.items() if value is not None}


def _class_name(snake_case):
    return snake_case.title().replace("_", "")
