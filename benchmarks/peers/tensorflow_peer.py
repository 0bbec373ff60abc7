"""TensorFlow: a GradientTape inside tf.function, in float64, on tensors made beforehand."""

import python_harness

import math

import tensorflow as tf

tf.config.set_visible_devices([], "GPU")
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)

half_squared_norm = tf.nn.l2_loss


def reproject(x, observed):
    w, point = x[:3], x[9:]
    angle2 = tf.reduce_sum(w * w)
    angle, once = tf.sqrt(angle2), tf.linalg.cross(w, point)
    p = point + tf.sin(angle) / angle * once + (1 - tf.cos(angle)) / angle2 * tf.linalg.cross(w, once) + x[3:6]
    q = -p[:2] / p[2]
    r2 = tf.reduce_sum(q * q)
    return x[6] * (1 + r2 * (x[7] + x[8] * r2)) * q - observed


def normal_lpdf(x, theta):
    constant = tf.math.log(theta[1]) + math.log(2 * math.pi) / 2
    return -half_squared_norm(x - theta[0]) / theta[1] ** 2 - x.shape[0] * constant


def logistic(w, X, y):
    return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(y, tf.linalg.matvec(X, w))) + half_squared_norm(w)


def mlp(W1, b1, W2, b2, X, label):
    logits = tf.nn.bias_add(tf.tanh(tf.nn.bias_add(X @ W1, b1)) @ W2, b2)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(label, logits))


def spmm(v, B, indices):
    return half_squared_norm(tf.sparse.sparse_dense_matmul(tf.SparseTensor(indices, v, [B.shape[0]] * 2), B))


def partition(x, part):
    return tf.add_n([(p + 1) * half_squared_norm(rows) for p, rows in enumerate(tf.dynamic_partition(x, part, 4))])


def recurrence(x0, w):
    def step(i, x):
        return i + 1, tf.where(tf.reduce_sum(x) > 0, w * tf.sin(x) - 0.5, w * x + 0.5 * tf.cos(x))

    return tf.reduce_sum(tf.while_loop(lambda i, _: i < 1000, step, (0, x0))[1])


LOSSES = {
    "rosenbrock2": lambda x: tf.square(1 - x[0]) + 100 * tf.square(x[1] - tf.square(x[0])),
    "reproject": reproject,
    "lse": tf.reduce_logsumexp,
    "normal_lpdf": normal_lpdf,
    "logistic": logistic,
    "mlp": mlp,
    "det4": lambda A, weight: tf.reduce_sum(weight * tf.linalg.det(tf.reshape(A, [-1, 4, 4]))),
    "solve4": lambda A, b: half_squared_norm(tf.linalg.solve(tf.reshape(A, [-1, 4, 4]), b[..., None])),
    "solve128": lambda A, B: half_squared_norm(tf.linalg.solve(A, B)),
    "segment": lambda x, ids: half_squared_norm(tf.math.unsorted_segment_sum(x, ids, 1000)),
    "sparse_mul": lambda v, d, col: half_squared_norm(v * tf.gather(d, col)),
    "spmm": spmm,
    "partition": partition,
    "recurrence": recurrence,
}


def compile_call(name, loss, inputs, data):
    if name == "spmm":
        data = [tf.cast(tf.stack(data, axis=1), tf.int64)]

    @tf.function(autograph=False)
    def results(*arguments):
        watched = arguments[: len(inputs)]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            value = loss(*arguments)
        if name == "reproject":
            return tf.reduce_sum(value), value, tape.jacobian(value, watched[0])
        return value, *map(tf.convert_to_tensor, tape.gradient(value, watched))

    tensors = [tf.constant(array) for array in inputs + data]
    concrete = results.get_concrete_function(*tensors)  # Skips the search for a matching trace on each call.
    return lambda: concrete(*tensors)


python_harness.main(LOSSES, compile_call)
