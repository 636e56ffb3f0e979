/* What the doctor's files share. */
#pragma once

#include "tool.h"

/* As `doctor --json` lists it. @test_result may be NULL. */
JsonObject *describe_gpu(const XpuGpuInfo *info, const char *test_result);
/* Tests and times every GPU. Fails when one of them does, but has written the file all the same. */
gboolean write_report(const char *path, GError **error);

/* Describes ONNX Runtime and its devices, in the JSON @report or else as text. Fails when a self-test does.
 */
gboolean examine_engine(JsonObject *report, const Options *options, gboolean self_tests, GError **error);
/* Describes the NPU or its absence: in the JSON @report, which has its "devices", or else as text. Fails when
 * the @graph_file does, which may be NULL. */
gboolean examine_npu(JsonObject *report, gboolean self_tests, const char *graph_file, GError **error);
