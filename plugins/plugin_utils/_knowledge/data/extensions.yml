---
# Where some packages keep the build that fits. It only sharpens fixes: every package is audited, listed or not.
#
# follows_torch: its release for torch 2.N.P is MAJOR.(N + offset).P. After `until`, one release serves later torches
# index:         its makers' index of builds, which takes the package's {version} and a {cuda} such as cu126
# cuda:          for each CUDA major, the build that this index has. Without it, there is one for each of torch's
# variables:     what makes it compile, and not download a wheel
# exact_until:   before this version it opens only the file that is named for torch's very CUDA

# Sources: the wheels' metadata.
torch: {index: &pytorch "https://download.pytorch.org/whl/{cuda}"}
torchvision: {follows_torch: {major: 0, offset: 15, until: "2.13"}, index: *pytorch}
torchaudio: {follows_torch: {major: 2, offset: 0, until: "2.10"}, index: *pytorch}
xformers: {index: *pytorch}
# Source: vllm-project/vllm#44335.
vllm: {index: "https://wheels.vllm.ai/{version}/{cuda}", cuda: {"12": cu129, "13": cu130}}
# Source: Dao-AILab/flash-attention#919 and #1696.
flash-attn: {variables: [FLASH_ATTENTION_FORCE_BUILD=TRUE]}
# Source: cextension.py in the wheels of 0.49.2 and 0.50.0.
bitsandbytes: {exact_until: "0.50"}
