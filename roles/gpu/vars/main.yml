---
__gpu_settings: "{{ __gpu_read.settings }}"
