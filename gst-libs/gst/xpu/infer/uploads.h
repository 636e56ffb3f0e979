/* Frames in system memory, on a GPU that lies across a bus. A kernel that reads them there keeps the GPU
 * waiting. A copy engine can instead bring them over while the batch before computes. */
#pragma once

#include "infer/batch.h"

/* Adds to the batch's empty graph the uploads that pay. Returns the frame to read for each request. */
XpuFrame *xpu_uploads_add(const XpuBatch *batch);
