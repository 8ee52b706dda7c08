"""The emulated device: its memory, the code objects loaded into that, and the launches that run on it.

- device: the Emulator, and the programs that it makes of each kernel
- memory, image: the device's Memory, and a code object in it
- execution: one launch, which can stop, be looked at, and resume
- launch_memory: the arguments, queue and dispatch packet that a launch maps
- threads, pacing: the host threads that run workers, and for how long at a time
- residency, deadlock: workgroups that wait for each other
- services: printf, assertions, traps, malloc and grid barriers
- stops: what it means when generated code hands control back
- faults, hangs: the reports of a wave's fault, and of a launch that does not end
"""
