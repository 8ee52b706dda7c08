/* All that differs between libamdhip64.so.5, .6 and .7. */

const int hip_major = HIP_MAJOR;
