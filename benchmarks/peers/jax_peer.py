"""JAX: jit around value_and_grad, in float64, with the arrays already on the device and each result waited for."""

import python_harness

import jax
import jax.numpy as jnp

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # Saves a hand-over between threads on each call.


def half_squared_norm(x):
    return 0.5 * jnp.sum(x * x)


def reproject(x, observed):
    w, point = x[:3], x[9:]
    angle2 = w @ w
    angle, once = jnp.sqrt(angle2), jnp.cross(w, point)
    p = point + jnp.sin(angle) / angle * once + (1 - jnp.cos(angle)) / angle2 * jnp.cross(w, once) + x[3:6]
    q = -p[:2] / p[2]
    r2 = q @ q
    return x[6] * (1 + r2 * (x[7] + x[8] * r2)) * q - observed


def logistic(w, X, y):
    z = X @ w
    return jnp.sum(jax.nn.softplus(z) - y * z) + half_squared_norm(w)


def mlp(W1, b1, W2, b2, X, label):
    log_probabilities = jax.nn.log_softmax(jnp.tanh(X @ W1 + b1) @ W2 + b2)
    return -jnp.mean(jnp.take_along_axis(log_probabilities, label[:, None], axis=1))


def spmm(v, B, row, col):
    return half_squared_norm(jax.ops.segment_sum(v[:, None] * B[col], row, B.shape[0], indices_are_sorted=True))


def recurrence(x0, w):
    def step(_, x):
        return jnp.where(x.sum() > 0, w * jnp.sin(x) - 0.5, w * x + 0.5 * jnp.cos(x))

    return jax.lax.fori_loop(0, 1000, step, x0).sum()


LOSSES = {
    "rosenbrock2": lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2,
    "reproject": reproject,
    "lse": jax.nn.logsumexp,
    "normal_lpdf": lambda x, theta: jax.scipy.stats.norm.logpdf(x, theta[0], theta[1]).sum(),
    "logistic": logistic,
    "mlp": mlp,
    "det4": lambda A, weight: weight @ jnp.linalg.det(A.reshape(-1, 4, 4)),
    "solve4": lambda A, b: half_squared_norm(jnp.linalg.solve(A.reshape(-1, 4, 4), b[..., None])),
    "solve128": lambda A, B: half_squared_norm(jnp.linalg.solve(A, B)),
    "segment": lambda x, ids: half_squared_norm(jax.ops.segment_sum(x, ids, 1000)),
    "sparse_mul": lambda v, d, col: half_squared_norm(v * d[col]),
    "spmm": spmm,
    # Under jit no shape may depend on data, so the parts are never formed.
    "partition": lambda x, part: 0.5 * jnp.sum((part + 1.0)[:, None] * x * x),
    "recurrence": recurrence,
}


def compile_call(name, loss, inputs, data):
    def results(*arguments):
        if name == "reproject":
            residual = loss(*arguments)
            return residual.sum(), residual, jax.jacrev(loss)(*arguments)
        value, gradients = jax.value_and_grad(loss, tuple(range(len(inputs))))(*arguments)
        return value, *gradients

    compiled, on_device = jax.jit(results), jax.device_put(inputs + data)

    def call():
        outputs = compiled(*on_device)
        outputs[-1].block_until_ready()
        return outputs

    return call


python_harness.main(LOSSES, compile_call)
