/* The limits of an NVIDIA H100, for tests that generate its kernels and do not run them. */
#pragma once

#include "base/limits.h"

static const XpuLimits H100 = {
    .fp16_storage = TRUE,
    .fp16_arithmetic = TRUE,
    .subnormals = XPU_SUBNORMALS_KEPT_IF_ASKED,
    .unrolled_products = 400,
    .fragment_m = 16,
    .fragment_n = 16,
    .fragment_k = 16,
    .matrix_layout = {.known = TRUE},
    .byte_layout = {.known = TRUE},
    .byte_storage = TRUE,
    .byte_fragment_k = 32,
    .subgroup_size = 32,
    .matrix_subgroup_size = 32,
    .registers = 255,
    .shuffles = TRUE,
    .compute_units = 132,
    .max_workgroup_size = 1024,
    .max_workgroups = G_MAXINT32,
    .shared_memory_bytes = 49152,
    .max_bindings = XPU_MAX_BINDINGS,
    .max_binding_bytes = G_MAXUINT32,
    .binding_alignment = 16,
};
