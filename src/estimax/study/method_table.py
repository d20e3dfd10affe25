"""The `[methods.NAME]` tables of a study: what is done with each dataset."""

from collections.abc import Mapping
from typing import Any

from estimax.intervals.base import tail_of
from estimax.intervals.bootstrap import Resampling, read_options
from estimax.intervals.credible import CREDIBLE_METHODS
from estimax.intervals.methods import METHODS, choose_method
from estimax.models.base import Model
from estimax.numerics.supports import Support
from estimax.study import laws, values
from estimax.study.modelling import is_own_model, model_entries, model_of
from estimax.study.values import Constant, StudyError, blamed_on, choose, one_or_axis

_FOR_ALL = ["estimator", "level", "truth", "null"]
_FOR_BUILT_IN = [*_FOR_ALL, "interval", "side", "prior", "point", "family", "link", "fixed"]
_NOT_NUMBERS = ("family", "generator", "link", "prior", "contamination", "covariates", "X")
_FOR_BOOTSTRAP = ["resamples", "kind", "parametric"]


def parse_methods(
    raw: Mapping[str, Any], data: Mapping[str, Any], level: Any
) -> dict[str, dict[str, Any]]:
    if not raw:
        raise StudyError("methods", "is empty. Add a table such as [methods.mle].")
    return {name: _method(f"methods.{name}", table, data, level) for name, table in raw.items()}


def parse_level(key: str, raw: Any) -> Any:
    try:
        return values.numeric(key, raw, Support(0, 1))
    except StudyError as mistake:
        raise StudyError(mistake.args[0], f"{mistake.args[1]}. Write 95% as 0.95.") from None


def _method(key: str, raw: Any, data: Mapping[str, Any], level: Any) -> dict[str, Any]:
    raw = {"estimator": raw} if callable(raw) else raw
    if not isinstance(raw, Mapping):
        raise StudyError(key, f"must be a table. Put settings under a name, as in [{key}.mine].")
    if callable(values.entry(raw, "estimator")):
        given = values.table(key, raw, [*_FOR_ALL, "settings"])
        with blamed_on(f"{key}.settings"):
            settings = dict(given.get("settings", {}))
        settings = {
            name: laws.free_form(f"{key}.settings.{name}", v) for name, v in settings.items()
        }
        method, model = {"estimator": given["estimator"], "settings": settings}, None
    else:
        given = values.table(key, raw, [*_FOR_BUILT_IN, *_FOR_BOOTSTRAP])
        method = _fitted_family(key, given, data)
        with blamed_on(f"{key}.family"):
            model = model_of(method)
        method |= _estimator(key, given, model) | _interval(key, given, model, "censor_at" in data)
        is_named = "generator" not in data and not isinstance(method["family"], Model)
        if is_named and not is_own_model(method, data) and not given.get("truth"):
            raise StudyError(
                f"{key}.truth",
                f"is missing. The data are not from {model.name}, so state what it should "
                f"estimate, as in truth = {{ {next(iter(model.supports))} = 1.5 }}.",
            )
    method["level"] = parse_level(f"{key}.level", given["level"]) if "level" in given else level
    for name in ("truth", "null"):
        method[name] = _targets(f"{key}.{name}", given.get(name, {}), data, model)
    return method | _bootstrap(key, given, method)


def _fitted_family(key: str, given: dict[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
    """By default the data's own. For regression data, `family` names the response."""
    if "family" in given:
        return model_entries(key, given["family"], given.get("link"), "link" in data)
    if "generator" in data:
        raise StudyError(f"{key}.family", "is missing, and a generator has no family to lend")
    return model_entries(key, data["family"], given.get("link", data.get("link")), False)


def _kind(key: str, given: dict[str, Any]) -> str:
    kinds = ["mle", "map", "posterior"]
    return choose(f"{key}.estimator", given.get("estimator", "mle"), kinds, "estimator")


def _estimator(key: str, given: dict[str, Any], model: Model) -> dict[str, Any]:
    kind, supports = _kind(key, given), model.supports
    held = values.table(f"{key}.fixed", given.get("fixed", {}), supports)
    fixed = {
        name: values.numeric(f"{key}.fixed.{name}", v, supports[name]) for name, v in held.items()
    }
    if len(fixed) == len(supports):
        raise StudyError(f"{key}.fixed", "leaves no parameter to estimate")
    method: dict[str, Any] = {"estimator": kind, "fixed": fixed}
    if "prior" in given:
        if kind == "mle":
            raise StudyError(f"{key}.prior", 'needs estimator = "map" or estimator = "posterior"')
        free = {name: support for name, support in supports.items() if name not in fixed}
        method["prior"] = laws.prior(f"{key}.prior", given["prior"], free, lists_are_axes=True)
    elif kind == "map":
        raise StudyError(f"{key}.prior", 'is missing, and estimator = "map" needs one')
    if "point" in given:
        if kind != "posterior":
            raise StudyError(f"{key}.point", 'applies only to estimator = "posterior"')
        method["point"] = _words(f"{key}.point", given["point"], ["mean", "median", "mode"])
    return method


def _interval(key: str, given: dict[str, Any], model: Model, censored: bool) -> dict[str, Any]:
    if _kind(key, given) == "posterior":
        names, default, kind = list(CREDIBLE_METHODS), "equal_tailed", "interval for a posterior"
    else:
        names = [
            name
            for name, method in METHODS.items()
            if method.applies_to(model) and (method.allows_censoring or not censored)
        ]
        default = choose_method(None, model, censored, given.get("fixed", {}), "prior" in given)
        kind = f"interval for a fit of {model.name}"
    interval = _words(f"{key}.interval", given.get("interval", default), [*names, "none"], kind)
    method = {"interval": interval}
    if "side" in given:
        method["side"] = _words(f"{key}.side", given["side"], ["both", "lower", "upper"])
        if "hpd" in values.choices(interval) and method["side"] != "both":
            raise StudyError(f"{key}.side", 'does not apply to "hpd". Use "equal_tailed".')
    return method


def _bootstrap(key: str, given: dict[str, Any], method: dict[str, Any]) -> dict[str, Any]:
    if "bootstrap" not in values.choices(method.get("interval")):
        for name in given.keys() & set(_FOR_BOOTSTRAP):
            raise StudyError(f"{key}.{name}", 'applies only to interval = "bootstrap"')
        return {}
    level = max(values.choices(method["level"]))
    tail = min(tail_of(level, side) for side in values.choices(method.get("side", "both")))

    def resamples(key: str, raw: Any) -> Constant:
        count = values.number(key, raw, values.AT_LEAST_ONE)
        with blamed_on(key):
            read_options("bootstrap", {"resamples": count}, tail)
        return Constant(count)

    count = given.get("resamples", Resampling().resamples)
    options = {"resamples": one_or_axis(f"{key}.resamples", count, resamples)}
    if "kind" in given:
        options["kind"] = _words(f"{key}.kind", given["kind"], ["bca", "percentile"])
    if "parametric" in given:
        options["parametric"] = values.flags(f"{key}.parametric", given["parametric"])
    return options


def _words(key: str, raw: Any, names: list[str], kind: str = "value") -> Any:
    return one_or_axis(key, raw, lambda key, word: choose(key, word, names, kind))


def _targets(key: str, raw: Any, data: Mapping[str, Any], model: Model | None) -> dict[str, Any]:
    """By parameter: a number, a vector, the name of a `[data]` entry, or a function of those."""
    if not isinstance(raw, Mapping):
        raise StudyError(key, f"must be a table by parameter, such as {{ mu = 0 }}, not {raw!r}")
    entries = [name for name in data if name not in _NOT_NUMBERS]

    def target(key: str, raw: Any) -> Any:
        if isinstance(raw, str) and raw.strip()[:1].isalpha():
            return choose(key, raw, entries, "entry of [data]")
        if isinstance(raw := values.plain(raw), list):
            return tuple(values.number(key, element) for element in raw)
        return raw if callable(raw) else values.number(key, raw)

    given = values.table(key, raw, model.supports) if model else raw
    return {name: target(f"{key}.{name}", value) for name, value in given.items()}
