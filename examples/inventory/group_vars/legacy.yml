---
# Debian 10 hosts whose jobs need cuDNN 8. With no gpu_cuda, each host's toolkit decides.
gpu_components: cudnn==8.9
