"""A long job: loads cuDNN's main library now, and needs the sub-libraries only after the file `go` appears."""

import ctypes
import pathlib
import time

cudnn = ctypes.CDLL("libcudnn.so.9")
maps = pathlib.Path("/proc/self/maps")
assert "libcudnn_graph" not in maps.read_text()
pathlib.Path("loaded").touch()
while not pathlib.Path("go").exists():
    time.sleep(0.1)
print(cudnn.cudnnGetVersion(), cudnn.cudnnOpsVersionCheck(), cudnn.cudnnCnnVersionCheck())
print(*sorted({line.rpartition(".so.")[2] for line in maps.read_text().splitlines() if "libcudnn" in line}))
