/* What the fuzz targets share. docs/building.md says how to run them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Each target defines this. It returns 0, and aborts on a fault. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A folder of the process's own, which is removed at exit. */
const char *fuzz_folder(void);
/* Writes a file there. Free the path. */
char *fuzz_write(const char *name, gconstpointer data, gsize size);
/* Copies a file of XPU_TEST_MODELS there, under another @name. Free the path. */
char *fuzz_copy_model(const char *model, const char *name);
/* As fuzz_write(), for a file that names others. It has no slashes, so that those are in the folder too. */
char *fuzz_write_confined(const char *name, gconstpointer data, gsize size);
/* Input is either taken, or refused with a message. */
void fuzz_check_outcome(gboolean taken, const GError *error);
