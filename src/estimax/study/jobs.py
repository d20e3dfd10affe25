"""From a study to its cells, each with the route that computes it."""

import hashlib
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimax.study import grid
from estimax.study.choosing import Plan, plan_for
from estimax.study.data_table import with_sample_size
from estimax.study.fitting import needs_observations
from estimax.study.freezing import with_frozen_code
from estimax.study.packing import CODE, pack
from estimax.study.route import Job, Route
from estimax.study.scenario import Scenario
from estimax.study.specification import Study
from estimax.study.values import Ordered, StudyError, check_size

MAX_ROWS = 1_000_000  # of cell, method and parameter
_MOST_BUCKETS, _ROUTES_KEPT = 8, 64
_traced: OrderedDict[str, Route] = OrderedDict()


class _Packed(NamedTuple):
    """One point of the data's axes, or of the axes of some methods."""

    value: dict[str, Any]
    labels: dict[str, Any]
    structure: str
    numbers: np.ndarray
    digest: bytes


def prepare(study: Study, where: Callable[[dict[str, Any]], bool] = lambda _: True) -> list[Job]:
    """The study's cells, in order. With `where`, only those whose labels it accepts."""
    data, methods = with_frozen_code(*study.parsed())
    stated = {name.lower() for name in study.data}
    columns = [name for name in data if name.lower() in stated - {"family", "generator"}]
    settings = [
        (setting, [name for name, m in setting.value.items() if needs_observations(m, data)])
        for setting in _method_points(methods)
    ]
    check_size("data", grid.size(data) * len(settings))
    cells = []
    for source in _data_points(data, columns, study.seed):
        for setting, hungry in settings:
            has_code = CODE in source.structure or CODE in setting.structure
            plan = plan_for(source.value, setting.value, hungry, study.is_exact, has_code)
            cells.append((source, setting, plan))
    sizes = _padded_sizes([source.value["n"] for source, _, plan in cells if plan.may_pad])
    design_key = hashlib.sha256(f"design {study.seed}".encode()).digest()[:8]
    routes: dict[Any, Route] = {}
    jobs, rows = [], 0
    taken = {key for setting, _ in settings for key in setting.labels}
    for source, setting, plan in cells:
        own = {f"data.{key}" if key in taken else key: x for key, x in source.labels.items()}
        if not where(labels := own | setting.labels):
            continue
        if plan.may_pad:
            size, padded = sizes[source.value["n"]]
            plan = plan._replace(layout=plan.layout._replace(size=size, padded=padded))
        code = _identities([source.value, setting.value]) if plan.has_code else ()
        if (kind := (source.structure, setting.structure, plan, code)) not in routes:
            routes[kind] = _route(source, setting, plan)
        route = routes[kind]
        if (rows := rows + len(route.rows)) > MAX_ROWS:
            raise StudyError(
                "methods", f"cells × methods × parameters is over the limit, {MAX_ROWS:,}"
            )
        identity = source.digest + setting.digest + str(study.is_exact).encode()
        jobs.append(
            Job(
                hashlib.sha256(identity + route.code.encode()).hexdigest()[:24],
                hashlib.sha256(identity).hexdigest()[:24],
                labels,
                route,
                source.value,
                setting.value,
                np.concatenate([source.numbers, setting.numbers]),
                np.frombuffer(source.digest[:8] + design_key, "<u4").reshape(2, 2),
                route.cost(source.value),
            )
        )
    return jobs


def _packed(value: dict[str, Any], labels: dict[str, Any], salt: Any = "") -> _Packed:
    structure = pack(value, numbers := [])
    vector = np.array(numbers, "<f8")
    digest = hashlib.sha256(f"{salt} {structure}".encode() + vector.tobytes()).digest()
    return _Packed(value, labels, structure, vector, digest)


def _data_points(data: dict[str, Any], columns: Sequence[str], seed: int) -> Iterator[_Packed]:
    constant = {name: grid.label(data[name]) for name in columns}
    for value, labels in grid.points(data):
        yield _packed(with_sample_size(value), constant | labels, seed)


def _method_points(methods: Mapping[str, dict[str, Any]]) -> Iterator[_Packed]:
    """Methods with the same axes run together, in one cell for each point of those axes."""
    together: dict[str, dict[str, list[grid.Point]]] = defaultdict(dict)
    for name, method in methods.items():
        points = list(grid.points(method))
        together[repr([point.labels for point in points])][name] = points
    for group in together.values():
        for points in zip(*group.values(), strict=True):
            chosen = {name: point.value for name, point in zip(group, points, strict=True)}
            yield _packed(_with_shared_fits(chosen), points[0].labels)


def _with_shared_fits(methods: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Name under `fit` the first method that has the same estimator as each."""
    first: dict[Any, str] = {}
    shared = Ordered()
    for name, method in methods.items():
        estimator = {
            key: method.get(key) for key in ("estimator", "family", "link", "prior", "fixed")
        }
        same = (_packed(estimator, {}).digest, _identities(estimator))
        shared[name] = method | {"fit": first.setdefault(same, name)}
    return shared


def _identities(value: Any) -> tuple[int, ...]:
    """Tells apart the objects that a structure shows only as `CODE`."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return tuple(identity for part in parts for identity in _identities(part))
    return (id(value),) if pack(value, []) == CODE else ()


def _padded_sizes(sizes: Sequence[int]) -> dict[int, tuple[int, bool]]:
    """For each sample size, the size that its kernel works on, and whether that kernel pads."""
    distinct = sorted(set(sizes))
    for octaves in range(1, 64):
        buckets = defaultdict(list)
        for n in distinct:
            buckets[(max(n - 1, 4).bit_length() - 1) // octaves if n > 1 else -1].append(n)
        if len(buckets) <= _MOST_BUCKETS:
            break
    return {n: (bucket[-1], len(bucket) > 1) for bucket in buckets.values() for n in bucket}


def _route(source: _Packed, setting: _Packed, plan: Plan) -> Route:
    """A user's code may have changed since it was last traced, so it is traced every time."""
    described = repr([source.structure, setting.structure, plan])
    key = hashlib.sha256(described.encode()).hexdigest()
    if (route := _traced.pop(key, None)) is None:
        scenario = Scenario(source.value, setting.value, plan.layout)
        route = plan.route(key, scenario, len(source.numbers) + len(setting.numbers), plan.has_code)
    if not plan.has_code:
        _traced[key] = route
        if len(_traced) > _ROUTES_KEPT:
            _traced.popitem(last=False)
    return route
