#include "npu/elf-file.h"

#include "npu/private.h"

#include <elf.h>

#define MAIN_KERNEL "main"
#define MAIN_INSTANCE MAIN_KERNEL ":sequence"

enum { MAX_STREAMS = 1024, MAX_NAME_BYTES = 1024, MAX_LISTED_BYTES = 600 };

typedef struct {
  const char *data;
  gsize size;
  Elf32_Ehdr header;
  Elf32_Shdr names; /* of the sections */
} Elf;

typedef struct {
  char *name; /* or NULL */
  Elf32_Shdr section;
} Stream;

static void stream_clear(gpointer stream)
{
  g_free(((Stream *)stream)->name);
}

static gboolean get_section(const Elf *elf, guint index, Elf32_Shdr *section)
{
  guint64 at = elf->header.e_shoff + (guint64)index * sizeof *section;
  if (index >= elf->header.e_shnum || at + sizeof *section > elf->size)
    return FALSE;
  memcpy(section, elf->data + at, sizeof *section);
  return section->sh_type == SHT_NOBITS || (guint64)section->sh_offset + section->sh_size <= elf->size;
}

static guint32 get_word(const Elf *elf, const Elf32_Shdr *section, guint index)
{
  guint32 word;
  memcpy(&word, elf->data + section->sh_offset + index * sizeof word, sizeof word);
  return word;
}

/* NULL unless it ends within the table of @strings. */
static const char *get_string(const Elf *elf, const Elf32_Shdr *strings, guint32 at)
{
  if (strings->sh_type != SHT_STRTAB || at >= strings->sh_size)
    return NULL;
  const char *start = elf->data + strings->sh_offset + at;
  return memchr(start, 0, MIN(strings->sh_size - at, MAX_NAME_BYTES)) ? start : NULL;
}

/* Returns its name, or NULL. */
static const char *get_symbol(const Elf *elf, guint table, guint index, Elf32_Sym *symbol)
{
  Elf32_Shdr symbols, strings;
  if (!get_section(elf, table, &symbols) || symbols.sh_type != SHT_SYMTAB ||
      index >= symbols.sh_size / sizeof *symbol || !get_section(elf, symbols.sh_link, &strings))
    return NULL;
  memcpy(symbol, elf->data + symbols.sh_offset + index * sizeof *symbol, sizeof *symbol);
  return get_string(elf, &strings, symbol->st_name);
}

/* XRT follows what is in these two kinds of section without looking. */
static gboolean is_sound(const Elf *elf, const Elf32_Shdr *section)
{
  if (section->sh_type == SHT_NOTE)
    return section->sh_size >= sizeof(Elf32_Nhdr) &&
           sizeof(Elf32_Nhdr) + ((guint64)get_word(elf, section, 0) + 3) / 4 * 4 +
                   get_word(elf, section, 1) <=
               section->sh_size;
  if (section->sh_type != SHT_GROUP)
    return TRUE;
  for (guint i = 1; i < section->sh_size / 4; i++)
    if (get_word(elf, section, i) >= elf->header.e_shnum)
      return FALSE;
  return section->sh_size >= sizeof(guint32[2]);
}

static gboolean is_stream(const Elf *elf, const Elf32_Shdr *section)
{
  const char *name = get_string(elf, &elf->names, section->sh_name);
  return section->sh_type == SHT_PROGBITS && name && g_str_has_prefix(name, ".ctrltext");
}

/* A group's symbol is the instance. In place of a section, that has the number of the kernel's symbol, whose
 * name is mangled as in C++. */
static char *name_group(const Elf *elf, const Elf32_Shdr *group)
{
  Elf32_Sym symbol;
  const char *instance = get_symbol(elf, group->sh_link, group->sh_info, &symbol);
  const char *mangled = instance ? get_symbol(elf, group->sh_link, symbol.st_shndx, &symbol) : NULL;
  if (!mangled || !g_str_has_prefix(mangled, "_Z"))
    return NULL;
  char *kernel;
  guint64 length = g_ascii_strtoull(mangled + strlen("_Z"), &kernel, 10);
  return length && length <= strlen(kernel) ? g_strdup_printf("%.*s:%s", (int)length, kernel, instance)
                                            : NULL;
}

static gboolean add_group(const Elf *elf, const Elf32_Shdr *group, GArray *streams, GError **error)
{
  for (guint i = 1; i < group->sh_size / 4 && streams->len <= MAX_STREAMS; i++) {
    Stream stream = {0};
    if (!get_section(elf, get_word(elf, group, i), &stream.section) || !is_stream(elf, &stream.section))
      continue;
    stream.name = name_group(elf, group);
    g_array_append_val(streams, stream);
    if (!stream.name || !g_utf8_validate(stream.name, -1, NULL))
      return xpu_npu_damaged("a kernel has no name", error);
  }
  return TRUE;
}

static gboolean list_streams(Elf *elf, GArray *streams, GError **error)
{
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Stream));
  memcpy(&elf->header, elf->data, MIN(elf->size, sizeof elf->header));
  if (elf->header.e_ident[EI_CLASS] != ELFCLASS32)
    return xpu_fail(error, XPU_ERROR_INVALID, "is an ELF, but not for the NPU");
  if (!get_section(elf, elf->header.e_shstrndx, &elf->names) || elf->names.sh_type != SHT_STRTAB)
    return xpu_npu_damaged("its table of sections is missing", error);
  for (guint i = 0; i < elf->header.e_shnum; i++) {
    Stream stream = {0};
    if (!get_section(elf, i, &stream.section) || !is_sound(elf, &stream.section))
      return xpu_npu_damaged("its tables point outside it", error);
    if (is_stream(elf, &stream.section))
      g_array_append_val(all, stream);
    if (stream.section.sh_type == SHT_GROUP && !add_group(elf, &stream.section, streams, error))
      return FALSE;
  }
  if (streams->len > MAX_STREAMS)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "has more than the limit of %d kernels", MAX_STREAMS);
  if (!streams->len && all->len == 1)
    g_array_append_vals(streams, all->data, 1);
  return streams->len ||
         xpu_npu_damaged(all->len ? "no kernel owns its instructions" : "it has no instructions", error);
}

/* The only one that has this @name, or that is an instance of a kernel that has it. */
static const Stream *find_only(const GArray *streams, const char *name)
{
  const Stream *found = NULL;
  for (guint i = 0; i < streams->len; i++) {
    const Stream *stream = &g_array_index(streams, Stream, i);
    if (!stream->name || !g_str_has_prefix(stream->name, name) || !strchr(":", stream->name[strlen(name)]))
      continue;
    if (found)
      return NULL;
    found = stream;
  }
  return found;
}

static const Stream *choose(const GArray *streams, const char *wanted, GError **error)
{
  const Stream *first = &g_array_index(streams, Stream, 0);
  if (!first->name || (streams->len == 1 && !wanted))
    return first;
  const Stream *found = find_only(streams, wanted ? wanted : MAIN_INSTANCE);
  if (!found && !wanted)
    found = find_only(streams, MAIN_KERNEL);
  if (found)
    return found;
  g_autoptr(GString) names = g_string_new(first->name);
  for (guint i = 1; i < streams->len && names->len < MAX_LISTED_BYTES; i++)
    g_string_append_printf(names, ", %s", first[i].name);
  g_autofree char *shown = g_utf8_make_valid(wanted ? wanted : MAIN_KERNEL, -1);
  xpu_fail(error, XPU_ERROR_INVALID, "has no single kernel \"%s\". Set kernel to one of %s.", shown,
           names->str);
  return NULL;
}

gboolean xpu_is_elf(GBytes *file)
{
  return g_bytes_get_size(file) >= SELFMAG && !memcmp(g_bytes_get_data(file, NULL), ELFMAG, SELFMAG);
}

GBytes *xpu_elf_find_stream(GBytes *file, const char *wanted, char **name, GError **error)
{
  Elf elf = {.data = g_bytes_get_data(file, NULL), .size = g_bytes_get_size(file)};
  g_autoptr(GArray) streams = g_array_new(FALSE, FALSE, sizeof(Stream));
  g_array_set_clear_func(streams, stream_clear);
  const Stream *stream = list_streams(&elf, streams, error) ? choose(streams, wanted, error) : NULL;
  if (!stream)
    return NULL;
  *name = g_strdup(stream->name);
  return g_bytes_new_from_bytes(file, stream->section.sh_offset, stream->section.sh_size);
}
