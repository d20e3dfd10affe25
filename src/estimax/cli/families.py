"""`estimax families`: what can be fitted."""


def families() -> None:
    """List the families, their parameters and their conjugate priors."""
    from estimax.distributions.registry import DISTRIBUTIONS, FAMILIES
    from estimax.inference.conjugate import pairs_for
    from estimax.models.lookup import as_model
    from estimax.models.regression.model import REGRESSIONS
    from estimax.report.digest import TextTable
    from estimax.report.terminal import print_table, rich_table

    rows = []
    for model in map(as_model, [*FAMILIES, *REGRESSIONS]):
        priors = []
        for pair in pairs_for(model):
            # A multivariate prior is typed as its scalar form, which applies to each coefficient.
            name = pair.prior.family_name().removeprefix("multivariate_")
            held = [key for key in model.supports if key not in pair.free]
            priors.append(name + "".join(f" ({key} fixed)" for key in held))
        first, *others = dict.fromkeys(priors or [""])
        rows.append([model.name, ", ".join(model.supports), first])
        rows += [["", "", prior] for prior in others]
    signatures = [
        f"{name}({', '.join(family.parameter_supports())})"
        for name, family in DISTRIBUTIONS.items()
        if name not in FAMILIES
    ]
    note = f"Any continuous family can be a prior. These are not fitted: {', '.join(signatures)}."
    header = ["Family", "Parameters", "Conjugate priors"]
    print_table(rich_table(TextTable(header, list(rows), len(header), note)))
