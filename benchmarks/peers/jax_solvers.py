"""The obvious JAX: jit(vmap(...)) over optax.lbfgs or Optimistix. They give estimates only."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import optimistix


def batched_lbfgs(loss, start, constrain):
    """`loss(theta, x)` is minimised from `start(x)`; `constrain(theta)` gives the estimates."""
    optimizer = optax.lbfgs()

    def fit(x):
        def objective(theta):
            return loss(theta, x)

        def step(carry):
            theta, state = carry
            value, grad = optax.value_and_grad_from_state(objective)(theta, state=state)
            updates, state = optimizer.update(
                grad, state, theta, value=value, grad=grad, value_fn=objective
            )
            return theta + updates, state

        def goes_on(carry):
            count, grad = (optax.tree.get(carry[1], name) for name in ("count", "grad"))
            return (count == 0) | ((count < 100) & (jnp.linalg.norm(grad) > 1e-6))

        return constrain(jax.lax.while_loop(goes_on, step, (start(x), optimizer.init(start(x))))[0])

    return _batched(fit)


def batched_optimistix(loss, start, constrain):
    solver = optimistix.BFGS(rtol=1e-8, atol=1e-8)
    return _batched(
        lambda x: constrain(optimistix.minimise(loss, solver, start(x), x, throw=False).value)
    )


def _batched(fit):
    compiled = jax.jit(jax.vmap(fit))

    def run(x):
        with jax.enable_x64():
            return [np.asarray(column) for column in compiled(x)]

    return run
