// What the kernels here need of OpenCL's library, which the clang inside ziglang lacks.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
                   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()
#define GROUP_Z __builtin_amdgcn_workgroup_id_z()
#define GROUP __builtin_amdgcn_workgroup_id_x()
