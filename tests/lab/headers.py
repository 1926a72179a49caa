"""Has the C++ compiler compare the GPU checks' calls and constants with NVIDIA's headers."""

import re
import subprocess

from ansible_collections.gpufleet.cuda.plugins.module_utils._probes.calls import CONSTANTS, FUNCTIONS

from .cache import tool

_PRELUDE = """
#include <type_traits>
#include <cuda.h>
#include <cudnn.h>
#include <cublas_v2.h>
#include <cusparse.h>
#include <cusolverDn.h>
#include <curand.h>
template <class T> constexpr char letter() {
    return std::is_pointer_v<T> ? 'p' : std::is_floating_point_v<T> ? '?' : sizeof(T) == 8 ? 'l' : 'i';
}
template <class R, class... A> constexpr bool takes(R (*)(A...), const char *letters) {
    return std::is_enum_v<R> && ((*letters++ == letter<A>()) && ...) && !*letters;
}
"""


def disagreements(*include_folders):
    claims = {name: f'takes({name}, "{letters}")' for each in FUNCTIONS.values() for name, letters in each.items()}
    claims.update({name: f"{name} == {value}" for name, value in CONSTANTS.items()})
    source = _PRELUDE + "".join(f'static_assert({claim}, "wrong {name}");\n' for name, claim in claims.items())
    command = [tool("g++"), "-std=c++17", "-fsyntax-only", "-w", "-xc++", "-", *(f"-I{it}" for it in include_folders)]
    errors = subprocess.run(command, input=source, capture_output=True, text=True, check=False).stderr
    return [re.sub(".*failed: wrong ", "", line) for line in errors.splitlines() if "error" in line]
