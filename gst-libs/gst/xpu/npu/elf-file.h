/* The ELF files that hold an NPU program's instructions. A full ELF has a stream of them for each instance of
 * each kernel, which aiecc names after a device and its runtime sequence. */
#pragma once

#include <glib.h>

gboolean xpu_is_elf(GBytes *file);
/* The stream of the @wanted kernel, which is "KERNEL:INSTANCE", a KERNEL with one instance, or NULL for the
 * main one. *@name gets its full name, or NULL where the file names none. */
GBytes *xpu_elf_find_stream(GBytes *file, const char *wanted, char **name, GError **error);
