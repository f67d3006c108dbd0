/* Fortran's strings have a length and are padded with blanks. C's end with a zero. */
#include <string.h>

#include "binding.h"

INLINE size_t without_padding(const char *text, size_t length) {
    while (length > 0 && text[length - 1] == ' ') length--;
    return length;
}

/* Writes at most `length` + 1 bytes. */
INLINE char *write_trimmed(char *to, const char *text, size_t length, bool keeps_leading_blanks) {
    length = without_padding(text, length);
    while (!keeps_leading_blanks && length > 0 && *text == ' ') text++, length--;
    to[length] = 0;
    return memcpy(to, text, length);
}

char *rmpi_fortran_string(const char *text, size_t length, bool keeps_leading_blanks) {
    return write_trimmed(rmpi_fortran_allocate(length + 1), text, length, keeps_leading_blanks);
}

char *rmpi_fortran_room(const char *text, size_t length) {
    return write_trimmed(rmpi_fortran_allocate(length + MPI_MAX_LIBRARY_VERSION_STRING), text, length, true);
}

void rmpi_fortran_store_string(char *string, char *text, size_t length) {
    memset(text, ' ', length);
    memcpy(text, string, strnlen(string, length));
    free(string);
}

char **rmpi_fortran_commands(const char *commands, size_t length, int count) {
    if (count <= 0) return NULL;
    char **list = rmpi_fortran_allocate(count * (sizeof *list + length + 1)), *text = (char *)(list + count);
    for (int at = 0; at < count; at++) list[at] = write_trimmed(text + at * (length + 1), commands + at * length, length, false);
    return list;
}

char ***rmpi_fortran_argument_lists(const char *words, size_t length, int count) {
    if (count <= 0 || words == &rmpi_argv_null_ || words == &rmpi_argvs_null_) return NULL;
    size_t total = 0, step = count * length;
    for (int row = 0; row < count; row++)
        for (const char *word = words + row * length; without_padding(word, length); word += step) total++;

    /* The block has the lists, then their pointers with a null after each, and then the text. */
    char ***lists = rmpi_fortran_allocate((2 * count + total) * sizeof *lists + total * (length + 1));
    char **pointer = (char **)(lists + count), *text = (char *)(pointer + count + total);
    for (int row = 0; row < count; row++) {
        lists[row] = pointer;
        for (const char *word = words + row * length; without_padding(word, length); word += step, text += length + 1)
            *pointer++ = write_trimmed(text, word, length, false);
        *pointer++ = NULL;
    }
    return lists;
}
