/* The NPU's back end alone, with no GPU. */
#include "fixtures.h"
#include "npu/npu.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <unistd.h>

static const XpuNpuContract INVERT = {
    3, {{XPU_NPU_INPUT, PICTURE, TRUE}, {XPU_NPU_UNUSED, 1024}, {XPU_NPU_OUTPUT, PICTURE, TRUE}}};

static XpuNpu *npu;
static XpuNpuMemory *memories[3];

static void set_up(void)
{
  g_autoptr(GError) error = NULL;
  npu = xpu_npu_open(NULL, &error);
  g_assert_no_error(error);
  for (int i = 0; i < 3; i++)
    ck_assert((memories[i] = xpu_npu_memory_new(npu, PICTURE, NULL)));
  for (guint32 i = 0; i < PICTURE / 4; i++)
    ((guint32 *)xpu_npu_memory_data(memories[0]))[i] = i;
  ck_assert(xpu_npu_memory_sync(memories[0], TRUE, NULL));
}

static void tear_down(void)
{
  for (int i = 0; i < 3; i++)
    xpu_npu_memory_free(memories[i]);
  xpu_npu_close(npu);
  ck_assert_int_eq(xdnasim.buffers, 0);
  ck_assert_int_eq(xdnasim.contexts, 0);
}

static XpuNpuProgram *try_load(const char *name, const char *image, const char *instructions,
                               const XpuNpuContract *contract, GError **error)
{
  g_autofree char *first = fixture(name, image), *second = fixture(name, instructions);
  return xpu_npu_program_new(npu, &(XpuNpuSource){first, second}, contract, error);
}

static XpuNpuProgram *try_kernel(const char *image, const char *kernel, const XpuNpuContract *contract,
                                 GError **error)
{
  g_autofree char *path = fixture("invert", image);
  return xpu_npu_program_new(npu, &(XpuNpuSource){path, .kernel = kernel}, contract, error);
}

static XpuNpuProgram *load(const char *name, int form, const XpuNpuContract *contract)
{
  g_autoptr(GError) error = NULL;
  XpuNpuProgram *program = try_load(name, FORMS[form].image, FORMS[form].instructions, contract, &error);
  g_assert_no_error(error);
  return program;
}

/* Each call takes the one before's output. */
static XpuNpuOutcome run(XpuNpuProgram *program, guint count, GError **error)
{
  const XpuNpuCall calls[] = {{program, {memories[0], memories[1], memories[2]}},
                              {program, {memories[2], memories[0], memories[1]}}};
  return xpu_npu_run(calls, count, error);
}

static void assert_runs(XpuNpuProgram *program, guint count)
{
  g_autoptr(GError) error = NULL;
  XpuNpuMemory *output = memories[3 - count];
  guint32 *words = memset(xpu_npu_memory_data(output), 7, PICTURE);
  ck_assert(xpu_npu_memory_sync(output, TRUE, NULL));
  XpuNpuOutcome outcome = run(program, count, &error);
  g_assert_no_error(error);
  ck_assert_int_eq(outcome, XPU_NPU_DONE);
  ck_assert_uint_eq(words[5], 0x07070707); /* The simulator is strict. */
  ck_assert(xpu_npu_memory_sync(output, FALSE, NULL));
  for (guint32 i = 0; i < PICTURE / 4; i++)
    g_assert_cmpuint(words[i], ==, count == 1 ? ~i : i);
}

GST_START_TEST(test_runs_again_without_allocating)
{
  g_autoptr(XpuNpuProgram) program = load("invert", __i__ % 3, &INVERT);
  guint count = 1 + __i__ / 3;
  xdnasim.delay_ms = 150; /* which is longer than one wait */
  assert_runs(program, count);
  int made = xdnasim.buffers_made;
  xdnasim.interrupted = TRUE;
  xdnasim.delay_ms = 5;
  assert_runs(program, count);
  ck_assert_int_eq(xdnasim.buffers_made, made);
  ck_assert_int_eq(xdnasim.jobs, 2);
  ck_assert_int_eq(xdnasim.chains, count == 2 ? 2 : 0);
}
GST_END_TEST

GST_START_TEST(test_a_failed_run_gets_a_new_context)
{
  g_autoptr(XpuNpuProgram) program = load("invert", __i__ % 3, &INVERT),
                           other = load("invert", __i__ % 3, &INVERT);
  g_autoptr(GError) error = NULL;
  guint count = 1 + __i__ / 3 % 2;
  gboolean hangs = __i__ >= 6;
  assert_runs(other, count);
  xdnasim.fault = hangs ? SIM_FAULT_HANG : SIM_FAULT_ERROR;
  xdnasim.fault_at = 1;
  ck_assert_int_eq(run(program, count, &error), XPU_NPU_FAILED);
  assert_says(error, hangs ? "it hung on npu0" : "it failed on npu0");
  assert_runs(other, count);
  assert_runs(program, count);
  ck_assert_int_eq(xdnasim.contexts, 1);
}
GST_END_TEST

GST_START_TEST(test_contexts_are_shared)
{
  g_autoptr(GError) error = NULL;
  xdnasim.contexts_taken = 15;
  g_autoptr(XpuNpuProgram) first = load("invert", 0, &INVERT), second = load("invert", 1, &INVERT);
  ck_assert(!try_load("invert", "full.elf", NULL, &INVERT, &error));
  assert_says(error, "no free hardware context");
  g_clear_pointer(&first, xpu_npu_program_unref);
  assert_runs(second, 1);
  g_clear_pointer(&second, xpu_npu_program_unref);
  first = load("invert", 2, &INVERT);
}
GST_END_TEST

GST_START_TEST(test_strided_and_chained_transfers_are_measured)
{
  enum { REACH = 25 + 1 * 3 + 2 * 10 + 3 * 50 + 400 + 1 };
  XpuNpuContract contract = {
      3, {{XPU_NPU_INPUT, 4L * REACH, TRUE}, {XPU_NPU_UNUSED, 4}, {XPU_NPU_OUTPUT, 192, TRUE}}};
  g_autoptr(XpuNpuProgram) program = load("gather", __i__, &contract);
  g_autoptr(GError) error = NULL;
  ck_assert_int_eq(run(program, 1, NULL), XPU_NPU_DONE);
  ck_assert(xpu_npu_memory_sync(memories[2], FALSE, NULL));
  ck_assert_uint_eq(((guint32 *)xpu_npu_memory_data(memories[2]))[47], REACH - 1);
  contract.arguments[0] = (XpuNpuArgument){XPU_NPU_INPUT, 4L * REACH - 4};
  ck_assert(!try_load("gather", FORMS[__i__].image, FORMS[__i__].instructions, &contract, &error));
  assert_says(error, "transfers 2396 bytes of buffer 0");
}
GST_END_TEST

GST_START_TEST(test_contracts_are_checked)
{
  static const struct {
    guint count, index;
    XpuNpuArgument argument;
    const char *message;
  } CASES[] = {
      {3,
       2,
       {XPU_NPU_OUTPUT, PICTURE - 4},
       "transfers 12288 bytes of buffer 2, which is declared with 12284"},
      {3, 0, {XPU_NPU_INPUT, PICTURE + 4, TRUE}, "transfers 12288 bytes of buffer 0"},
      {3, 2, {XPU_NPU_INPUT, PICTURE}, "writes buffer 2, which is declared \"in\""},
      {3, 2, {XPU_NPU_CONSTANT, PICTURE}, "writes buffer 2"},
      {3, 0, {XPU_NPU_OUTPUT, PICTURE}, "reads buffer 0"},
      {3, 0, {XPU_NPU_UNUSED, PICTURE}, "reads buffer 0"},
      {3, 1, {XPU_NPU_OUTPUT, PICTURE}, "does not use buffer 1"},
      {2, 1, {XPU_NPU_UNUSED, 4}, "uses buffer 2, counting from 0, but only 2"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autoptr(GError) error = NULL;
    XpuNpuContract contract = INVERT;
    contract.count = CASES[i].count;
    contract.arguments[CASES[i].index] = CASES[i].argument;
    ck_assert(!try_load("invert", FORMS[__i__].image, FORMS[__i__].instructions, &contract, &error));
    assert_says(error, CASES[i].message);
  }
}
GST_END_TEST

GST_START_TEST(test_kernel_that_runs_is_the_one_that_was_checked)
{
  g_autoptr(GError) error = NULL;
  XpuNpuContract half = INVERT;
  half.arguments[0].size = half.arguments[2].size = PICTURE / 2;
  g_autoptr(XpuNpuProgram) usual = try_kernel("designs.elf", NULL, &INVERT, NULL),
                           named = try_kernel("designs.elf", "design", &half, NULL),
                           whole = try_kernel("sequences.elf", "main:whole", &INVERT, NULL);
  ck_assert(usual && named && whole && xpu_npu_programs_share_context(usual, named));
  assert_runs(usual, 1);
  assert_runs(whole, 1);
  guint32 *words = memset(xpu_npu_memory_data(memories[2]), 0, PICTURE);
  ck_assert(xpu_npu_memory_sync(memories[2], TRUE, NULL) && run(named, 1, NULL) == XPU_NPU_DONE &&
            xpu_npu_memory_sync(memories[2], FALSE, NULL));
  ck_assert(words[PICTURE / 8 - 1] && !words[PICTURE / 8]);

  ck_assert(!try_kernel("designs.elf", NULL, &half, &error));
  assert_says(error, "transfers 12288 bytes of buffer 0");
  ck_assert(!try_kernel("sequences.elf", "main:half", &INVERT, &error));
  assert_says(error, "transfers 6144 bytes of buffer 0");
  ck_assert(!try_kernel("sequences.elf", NULL, &INVERT, &error));
  assert_says(error, "has no single kernel \"main\". Set kernel to one of main:");
  ck_assert(!try_kernel("full.elf", "mai", &INVERT, &error));
  assert_says(error, "Set kernel to one of main:sequence.");
}
GST_END_TEST

GST_START_TEST(test_sixteen_buffers)
{
  static const char *const FILES[][4] = {{"wide.xclbin", "wide.bin", "wide.xclbin", "crossed.bin"},
                                         {"wide.elf", NULL, "crossed.elf", NULL}};
  g_autoptr(GError) error = NULL;
  XpuNpuContract contract = {16, {INVERT.arguments[0], [15] = INVERT.arguments[2]}};
  XpuNpuCall call = {.memories = {memories[0], [15] = memories[2]}};
  for (int i = 1; i < 15; i++) {
    contract.arguments[i] = INVERT.arguments[1];
    call.memories[i] = memories[1];
  }
  g_autoptr(XpuNpuProgram) program = call.program =
      try_load("invert", FILES[__i__][0], FILES[__i__][1], &contract, &error);
  g_assert_no_error(error);
  ck_assert(xpu_npu_run(&call, 1, NULL) == XPU_NPU_DONE && xpu_npu_memory_sync(memories[2], FALSE, NULL));
  ck_assert_uint_eq(((guint32 *)xpu_npu_memory_data(memories[2]))[PICTURE / 4 - 1], ~(PICTURE / 4U - 1));
  ck_assert(!try_load("invert", FILES[__i__][2], FILES[__i__][3], &contract, &error));
  assert_says(error, __i__ ? "buffer 15 as an insts.bin must" : "buffer 15 as an ELF must");
  contract.arguments[15].size -= 4;
  ck_assert(!try_load("invert", FILES[__i__][0], FILES[__i__][1], &contract, &error));
  assert_says(error, "transfers 12288 bytes of buffer 15");
}
GST_END_TEST

static gpointer cancel_on_signal(gpointer cancellable)
{
  g_autofree char *text = NULL;
  ck_assert(g_file_get_contents("pipe", &text, NULL, NULL));
  g_cancellable_cancel(cancellable);
  return NULL;
}

GST_START_TEST(test_compiling_can_be_cancelled)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GCancellable) cancellable = g_cancellable_new();
  g_autofree char *folder = g_dir_make_tmp(NULL, NULL),
                  *path = g_strconcat(folder, ":", g_getenv("PATH"), NULL);
  g_autofree char *script = g_strdup_printf("#!/bin/sh\n: > '%s/pipe'\nsleep 1000\n", folder);
  ck_assert(g_chdir(folder) == 0 && mkfifo("pipe", 0600) == 0 && g_setenv("PATH", path, TRUE) &&
            g_file_set_contents_full("aiecc", script, -1, 0, 0700, NULL) &&
            g_file_set_contents("a.mlir", "", 0, NULL));
  GThread *thread = g_thread_new(NULL, cancel_on_signal, cancellable);
  g_cancellable_push_current(cancellable);
  ck_assert(!xpu_npu_program_new(npu, &(XpuNpuSource){"a.mlir"}, &INVERT, &error));
  g_cancellable_pop_current(cancellable);
  g_thread_join(thread);
  assert_says(error, "a.mlir: aiecc was cancelled");
  ck_assert(!g_remove("pipe") && !g_remove("aiecc") && !g_remove("a.mlir") && !g_chdir("/") &&
            !g_rmdir(folder));
}
GST_END_TEST

GST_START_TEST(test_wrong_files_are_refused)
{
  static const char *const CASES[][3] = {
      {"absent", "insts.bin", "absent: cannot be opened"},
      {"final.xclbin", "absent", "absent: cannot be opened"},
      {"final.xclbin", NULL, "needs its instructions"},
      {"insts.bin", "final.xclbin", "insts.bin: is not an xclbin"},
      {"final.xclbin", "image.pdi", "image.pdi: is damaged"},
      {"final.xclbin", "full.elf", "a full ELF needs no xclbin"},
      {"full.elf", "insts.bin", "Name a full ELF alone"},
      {"insts.elf", NULL, "holds only instructions"},
      {"2024.xclbin", "insts.bin", "takes no opcode"},
      {"final.xclbin", "phoenix.bin", "phoenix.bin: was built for AMD XDNA (Phoenix"},
  };
  g_autoptr(GError) error = NULL;
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    ck_assert(!try_load("invert", CASES[i][0], CASES[i][1], &INVERT, &error));
    assert_says(error, CASES[i][2]);
  }
  XpuNpuContract four = INVERT;
  four.arguments[four.count++] = (XpuNpuArgument){XPU_NPU_UNUSED, 4};
  ck_assert(!try_load("invert", "full.elf", NULL, &four, &error));
  assert_says(error, "takes 3 buffers, not 4");
}
GST_END_TEST

/* A file that is cut short is always refused. One with a wrong byte may load, since nothing has a checksum.
 */
GST_START_TEST(test_damaged_files_do_not_crash)
{
  static const char *const NAMES[] = {"insts.bin", "insts.elf", "full.elf", "final.xclbin"};
  g_autofree char *source = fixture("invert", NAMES[__i__]),
                  *other = fixture("invert", NAMES[__i__ < 2 ? 3 : 0]);
  g_autofree char *data = NULL, *path = NULL;
  gsize size;
  ck_assert(g_file_get_contents(source, &data, &size, NULL));
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
  for (gsize at = 0; at < size; at += 1 + at / 1500 * 22)
    for (int is_cut = 0; is_cut < 2; is_cut++) {
      g_autoptr(GError) error = NULL;
      data[at] ^= 0x55;
      g_assert_true(g_file_set_contents_full(path, data, (gssize)(is_cut ? at : size), 0, 0600, NULL) &&
                    truncate(path, (off_t)(is_cut ? at : size)) == 0);
      data[at] ^= 0x55;
      const XpuNpuSource sources[] = {{other, path}, {other, path}, {path}, {path, other}};
      g_autoptr(XpuNpuProgram) program = xpu_npu_program_new(npu, &sources[__i__], &INVERT, &error);
      g_assert_true(program ? !is_cut : error != NULL);
    }
  (void)g_remove(path);
}
GST_END_TEST

static Suite *programs_suite(void)
{
  Suite *suite = suite_create("npu programs");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_loop_test(tests, test_runs_again_without_allocating, 0, 6);
  tcase_add_loop_test(tests, test_a_failed_run_gets_a_new_context, 0, 12);
  tcase_add_test(tests, test_contexts_are_shared);
  tcase_add_loop_test(tests, test_strided_and_chained_transfers_are_measured, 0, 3);
  tcase_add_loop_test(tests, test_contracts_are_checked, 0, 3);
  tcase_add_test(tests, test_kernel_that_runs_is_the_one_that_was_checked);
  tcase_add_loop_test(tests, test_sixteen_buffers, 0, 2);
  tcase_add_test(tests, test_compiling_can_be_cancelled);
  tcase_add_test(tests, test_wrong_files_are_refused);
  tcase_add_loop_test(tests, test_damaged_files_do_not_crash, 0, 4);
  return suite;
}

GST_CHECK_MAIN(programs)
