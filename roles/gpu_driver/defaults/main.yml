---
# meta/argument_specs.yml describes each of these.
gpu_driver_version: auto
gpu_driver_source: auto
gpu_driver_modules: auto
gpu_driver_state: present
gpu_driver_reboot: false
gpu_driver_fabric_manager: auto
gpu_driver_persistence: true
gpu_driver_containers: false
