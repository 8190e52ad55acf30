import jax
import jax.numpy as jnp
import numpy as np
import pytest

from support import assert_close
from target_gym.core import machine
from target_gym.core.one_piece import HostProgram
from target_gym.scenario import tables

pytestmark = pytest.mark.skipif(
    not machine.is_cpu_default(), reason="only a CPU compiles in one piece"
)

VALUES = np.random.default_rng(0).normal(size=6).astype(np.float32)
ROWS = np.array([4, -1, 0, 4, 2, 4], np.int32)


def called(function, is_small=True):
    """The result, and whether it came from one piece."""
    program = HostProgram(lambda _, x: function(x), lambda *_: is_small)
    return program(None, VALUES), any(program.fits.values())


def test_a_loop_runs_in_one_piece_only_if_it_is_small():
    def halved(x):
        return jax.lax.fori_loop(0, 3, lambda _, x: x / 2, x)

    for is_small in (True, False):
        result, is_whole = called(halved, is_small)
        assert_close(result, VALUES / 8)
        assert is_whole == is_small


def test_a_loop_long_enough_to_share_among_cores_stays_in_one_piece(capfd):
    def waves(x):
        grid = jnp.sin(jnp.arange(1e6).reshape(1000, 1000) * x[0])
        return grid + grid.T

    assert called(waves)[1]
    assert capfd.readouterr().err == ""


def test_the_debugging_modes_of_jax_see_each_operation():
    with jax.disable_jit():
        assert called(lambda x: float(x[0]))[0] == VALUES[0]
    with jax.debug_nans(), pytest.raises(FloatingPointError, match="in log"):
        called(lambda x: jnp.log(x) + 1)


def test_tables_take_many_rows_in_one_piece():
    def counted(x):
        everyone = jnp.ones(6, bool)
        ranks = tables.as_rank(abs(x))
        return tables.tally(ROWS, everyone, 5), tables.earliest(ROWS, ranks, everyone, 5)

    (tally, earliest), is_whole = called(counted)
    assert is_whole
    assert tally.tolist() == [1, 0, 1, 0, 3]
    assert np.asarray(earliest).view(np.float32)[4] == abs(VALUES[ROWS == 4]).min()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.at[jnp.argmax(x) + ROWS].add(x),
        jnp.sort,
        lambda x: jax.lax.top_k(x, 2),
        lambda x: jnp.fft.fft(x).real,
        lambda x: jnp.linalg.solve(jnp.eye(6) + jnp.outer(x, x), x),
        lambda x: jax.pure_callback(np.negative, x, x),
    ],
    ids=["scatter", "sort", "top_k", "fft", "solve", "callback"],
)
def test_what_needs_the_runtime_is_compiled_as_usual_and_in_silence(function, capfd):
    result, is_whole = called(function)
    assert_close(result, jax.jit(function)(VALUES))
    assert not is_whole
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.at[jnp.argmax(x)].add(1.0),
        lambda x: jnp.outer(x, x) @ x,
        lambda x: jnp.convolve(x, x),
        jnp.cumsum,
        lambda x: x + jax.random.gamma(jax.random.key(0), abs(x)),
    ],
    ids=["one row", "product", "convolution", "cumsum", "gamma"],
)
def test_the_operations_of_any_env_give_their_usual_results(function, capfd):
    assert_close(called(function)[0], jax.jit(function)(VALUES))
    assert capfd.readouterr().err == ""
