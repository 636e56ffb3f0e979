/* Preloaded, this fills memory from g_malloc() with junk, and again when it is freed, so that a read of
 * either shows. It takes the place of meson's MALLOC_PERTURB_, which also fills every block of the driver's
 * compiler, and so costs a tenth of the tests' time. */
#include <glib.h>
#include <malloc.h>

enum { UNSET = 0xb2, FREED = 0x4d };

/* The compiler would leave out a plain call just before free(). */
static void *(*const volatile fill)(void *, int, size_t) = memset;

void(g_free)(gpointer mem)
{
  if (mem)
    fill(mem, FREED, malloc_usable_size(mem));
  free(mem);
}

void g_free_sized(gpointer mem, size_t size)
{
  (g_free)(mem);
}

gpointer g_realloc(gpointer mem, gsize n_bytes)
{
  size_t kept = mem ? MIN(malloc_usable_size(mem), n_bytes) : 0;
  char *block = n_bytes ? malloc(n_bytes) : NULL;
  if (n_bytes && !block)
    abort();
  if (kept)
    memcpy(block, mem, kept);
  if (block)
    fill(block + kept, UNSET, n_bytes - kept);
  (g_free)(mem);
  return block;
}

gpointer g_realloc_n(gpointer mem, gsize n_blocks, gsize n_block_bytes)
{
  gsize n_bytes;
  if (!g_size_checked_mul(&n_bytes, n_blocks, n_block_bytes))
    abort();
  return g_realloc(mem, n_bytes);
}

gpointer g_malloc(gsize n_bytes)
{
  return g_realloc(NULL, n_bytes);
}

gpointer g_malloc_n(gsize n_blocks, gsize n_block_bytes)
{
  return g_realloc_n(NULL, n_blocks, n_block_bytes);
}
