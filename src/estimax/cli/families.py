"""`estimax families`: what can be fitted."""


def families() -> None:
    """List the families, their parameters and their conjugate priors."""
    from estimax.distributions.registry import DISTRIBUTIONS, FAMILIES
    from estimax.inference.conjugate import PAIRS
    from estimax.models.regression.model import REGRESSIONS
    from estimax.report.digest import TextTable
    from estimax.report.terminal import print_table, rich_table

    def signature(name: str) -> str:
        return f"{name}({', '.join(DISTRIBUTIONS[name].parameter_supports())})"

    rows = []
    for name, family in FAMILIES.items():
        priors = []
        for pair in (pair for pair in PAIRS if pair.family is family):
            held = [key for key in family.parameter_supports() if key not in pair.free]
            priors.append(pair.prior.family_name() + "".join(f" ({key} fixed)" for key in held))
        known = [f"--{key}" for key in family.field_supports(known=True)]
        data = "\n".join([str(family.support) + ", a vector" * family.support.rank, *known])
        rows.append([name, ", ".join(family.parameter_supports()), data, "\n".join(priors)])
    for name, model in REGRESSIONS.items():
        data = f"{model.family.family_name()}, {model.link} link"
        rows.append([name, ", ".join(model.supports), data, ""])
    others = ", ".join(signature(name) for name in DISTRIBUTIONS if name not in FAMILIES)
    note = f"Any continuous family can be a prior. These others are not fitted: {others}."
    header = ["Family", "Parameters", "Observations", "Conjugate priors"]
    print_table(rich_table(TextTable(header, list(rows), len(header), note)))
