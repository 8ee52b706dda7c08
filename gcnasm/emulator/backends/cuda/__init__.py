"""Runs a kernel's ops on an NVIDIA GPU.

A wave is a warp, and a workgroup is a block. In a wave of 64 lanes, thread t has lanes t and t + 32, which are called its
two halves. Every thread keeps its own copy of the scalar registers, so all the threads of a warp take every branch
together, and EXEC becomes a predicate. Registers are LLVM values, which NVIDIA's compiler allocates.

| translation.py | turns a whole kernel into LLVM IR, for one `Shape` of launch; compiler.py makes PTX of that |
| flow.py, workgroups.py | where its jumps can go; and the loop in which a block runs one workgroup after another |
| warp.py, threads.py, bodies/ | the registers, the moves between threads, and the ops that have no definition |
| function.py, floats.py | the builder's PTX instructions, and its rounding and flushing |
| addressing.py, transfers.py, stops.py | the check of every access, its bytes, and the report of a wave that stops |
| peeling.py, unchecked_loads.py | two ways of giving NVIDIA's compiler longer runs of code to schedule |
| driver.py, address_space.py | the host's side: NVIDIA's driver, and the slot table in the GPU's memory |

PTX is as NVIDIA's "Parallel Thread Execution ISA" has it, for compute capability 8.0 and later.
"""
