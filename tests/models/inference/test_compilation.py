import time
from concurrent.futures import ThreadPoolExecutor

import pytensor

from models.inference.compilation import cache_compilation


def test_concurrent_threads_compile_once_per_key_with_fast_math_disabled():
    flags, previous = [], pytensor.config.numba__fastmath

    @cache_compilation
    def compile_graph(delay_s):
        time.sleep(delay_s)
        flags.append(pytensor.config.numba__fastmath)

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(compile_graph, [0.1, 0.2, 0.2]))
    assert flags == [False, False]
    assert pytensor.config.numba__fastmath == previous
