/* The most that input may ask for. docs/limits.md lists these. What a device can do is in limits.h. */
#pragma once

#include <glib.h>

#define XPU_KIB G_GINT64_CONSTANT(1024)
#define XPU_MIB (1024 * XPU_KIB)
#define XPU_GIB (1024 * XPU_MIB)

/* Files */
#define XPU_MAX_FILE_BYTES (2 * XPU_GIB)   /* which is protobuf's limit too */
#define XPU_MAX_MODEL_BYTES (16 * XPU_GIB) /* with its external data */
#define XPU_MAX_TEXT_BYTES (8 * XPU_MIB)
#define XPU_MAX_STATEMENTS 500 /* in a graph file */
#define XPU_MAX_STATEMENT_BYTES 8192

/* Graphs */
#define XPU_MAX_NODES 100000      /* of ONNX, with functions and branches expanded */
#define XPU_MAX_OPERATIONS 500000 /* the compiler's own nodes */
#define XPU_MAX_NESTING 64
#define XPU_MAX_RANK 8
/* Kernels index with 32 bits, and padding may multiply a tensor's size by 8. */
#define XPU_MAX_ELEMENTS (G_GINT64_CONSTANT(1) << 29)

/* What loading a model may take. Weights are converted and dequantised on the way, so each of these grows
 * with every byte of the model's files. */
#define XPU_MAX_PARSED_BYTES (256 * XPU_MIB)
#define XPU_PARSED_PER_FILE_BYTE 4
#define XPU_MAX_CONSTANT_BYTES (512 * XPU_MIB)
#define XPU_MAX_FOLDING_STEPS (G_GINT64_CONSTANT(1) << 28)
#define XPU_FOLDING_PER_FILE_BYTE 64

/* Frames and results */
#define XPU_MAX_FRAME_SIDE 32767
#define XPU_MAX_CLASSES 1000000
#define XPU_MAX_RESULTS 10000

/* The metrics server */
#define XPU_MAX_REQUEST_BYTES (64 * XPU_KIB)
#define XPU_MAX_CLIENTS 64

/* The disk cache */
#define XPU_MAX_CACHE_BYTES (512 * XPU_MIB)
#define XPU_MAX_CACHE_ENTRY_BYTES (32 * XPU_MIB)
#define XPU_MAX_CONTEXT_BYTES (4 * XPU_GIB) /* of all the models that providers have compiled */
