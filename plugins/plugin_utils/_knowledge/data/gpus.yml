---
# For a machine that is only described, as with `gpufleet check --gpu A100 --driver 550`.

# The models of each compute capability. Source: NVIDIA's list "CUDA GPU Compute Capability".
capabilities:
  "3.7": [K80]
  "5.2": [M40, M60]
  "6.0": [P100]
  "6.1": [P4, P40, Quadro P4000, Quadro P5000, Quadro P6000, GeForce GTX 1050, GeForce GTX 1060, GeForce GTX 1070,
          GeForce GTX 1080, TITAN Xp]
  "7.0": [V100, V100S, TITAN V]
  "7.5": [T4, GeForce GTX 1650, GeForce GTX 1660, GeForce RTX 2060, GeForce RTX 2070, GeForce RTX 2080, TITAN RTX,
          T4G, T1000, Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000]
  "8.0": [A100, A800, A30]
  "8.6": [A2, A10, A10G, A16, A40, RTX A2000, RTX A4000, RTX A4500, RTX A5000, RTX A6000, GeForce RTX 3050,
          GeForce RTX 3060, GeForce RTX 3070, GeForce RTX 3080, GeForce RTX 3090]
  "8.9": [L4, L20, L40, L40S, RTX 2000 Ada, RTX 4000 Ada, RTX 4000 SFF Ada, RTX 4500 Ada, RTX 5000 Ada, RTX 5880 Ada,
          RTX 6000 Ada, GeForce RTX 4050, GeForce RTX 4060, GeForce RTX 4070, GeForce RTX 4080, GeForce RTX 4090]
  "9.0": [H100, H200, H800, H20, GH200]
  "10.0": [B100, B200, GB200]
  "10.3": [B300, GB300]
  "12.0": [RTX PRO 2000, RTX PRO 4000, RTX PRO 4500, RTX PRO 5000, RTX PRO 6000, GeForce RTX 5050, GeForce RTX 5060,
           GeForce RTX 5070, GeForce RTX 5080, GeForce RTX 5090]
  "12.1": [GB10]

# These come only with an Arm CPU.
on_arm: [GH200, GB200, GB300, GB10, T4G]

# The newest CUDA that each branch of the driver offers. Source: the drivers that NVIDIA's toolkits came with.
cuda_of_branch: {"450": "11.0", "455": "11.1", "460": "11.2", "465": "11.3", "470": "11.4", "495": "11.5", "510": "11.6", "515": "11.7",
                 "520": "11.8", "525": "12.0", "530": "12.1", "535": "12.2", "545": "12.3", "550": "12.4", "555": "12.5", "560": "12.6",
                 "565": "12.7", "570": "12.8", "575": "12.9", "580": "13.0", "590": "13.1", "595": "13.2", "610": "13.3"}
