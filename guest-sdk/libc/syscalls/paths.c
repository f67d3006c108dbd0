/* The working directory, and the way from a path to one of the host's preopened folders.
 *
 * Each preopen is named by an absolute path. The host follows no link and no `..` out of one, so this
 * file resolves both, as a kernel does. A path that lies in no preopen goes to the one that has no
 * name, where the host refuses it and tells the user which folder to grant. */
#include "internal.h"

enum { FIRST_PREOPEN = 3, MOST_LINKS = 40 };

struct mount {
    struct mount *next;
    int folder;
    size_t length;
    /* The root folder is "" here, and so it is in all of this file's absolute paths. */
    char path[];
};

static struct mount *mounts;
static int next_preopen = FIRST_PREOPEN, refusing_folder = -1, private_tmp;
static char working_directory[PATH_MAX], first_directory[PATH_MAX];
/* Whether the program has changed into the job's own /tmp. The machine's /tmp has the same name, and a
 * job may start there: its results must be refused, not written to a folder that is then deleted. */
static bool works_in_private_tmp;

static void without_last_slash(char *path) {
    size_t length = strlen(path);
    if (length > 0 && path[length - 1] == '/') path[length - 1] = 0;
}

/* For a snapshot of the memory, which another job with other folders will go on from. */
void __sys_forget_folders(void) { mounts = NULL, refusing_folder = -1, next_preopen = FIRST_PREOPEN; }

static long read_preopens(void) {
    if (refusing_folder >= 0) return 0;
    if (__system_working_directory(AT(first_directory), PATH_MAX - 1) >= PATH_MAX) return -ENAMETOOLONG;
    without_last_slash(first_directory);
    strcpy(working_directory, first_directory);
    private_tmp = __system_private_tmp();
    /* The one without a name is the last. */
    for (struct { uint32_t tag, length; } name; __wasi_fd_prestat_get(next_preopen, AT(&name)) == 0; next_preopen++) {
        if (name.length == 0) return refusing_folder = next_preopen, 0;
        struct mount *mount = __libc_calloc(1, sizeof *mount + name.length + 1);
        if (!mount) return -ENOMEM;
        __wasi_fd_prestat_dir_name(next_preopen, AT(mount->path), name.length);
        without_last_slash(mount->path);
        mount->next = mounts, mount->folder = next_preopen, mount->length = strlen(mount->path);
        mounts = mount;
    }
    /* The host could make no such folder, and answers EBADF in its place. */
    return refusing_folder = INT_MAX, 0;
}

static bool lies_in(const char *path, const char *folder, size_t length) {
    return strncmp(path, folder, length) == 0 && (path[length] == 0 || path[length] == '/');
}

/* Whether these first bytes of `path` name a folder that holds a mount or the first working directory. */
static bool leads_to_grant(const char *path, size_t length) {
    for (struct mount *mount = mounts; mount; mount = mount->next)
        if (lies_in(mount->path, path, length)) return true;
    return lies_in(first_directory, path, length) || lies_in("/dev", path, length);
}

static struct mount *mount_of(const char *path, bool may_be_private) {
    struct mount *best = NULL;
    for (struct mount *mount = mounts; mount; mount = mount->next)
        if (lies_in(path, mount->path, mount->length) && (!best || mount->length > best->length)) best = mount;
    if (!best || best->folder != private_tmp) return best;
    /* A folder of the machine's /tmp on the way to a grant hides the same name in the private one. */
    const char *top = path + best->length;
    bool is_hidden = *top && leads_to_grant(path, best->length + 1 + strcspn(top + 1, "/"));
    return may_be_private && !is_hidden ? best : NULL;
}

/* If `absolute` is a link, puts its target before `rest` and gives 1. */
static long expand_link(const char *absolute, bool may_be_private, char rest[PATH_MAX]) {
    struct mount *mount = mount_of(absolute, may_be_private);
    if (!mount || absolute[mount->length] == 0) return 0;
    const char *inside = absolute + mount->length + 1;
    char target[PATH_MAX];
    uint32_t length;
    long error = __sys_error(__wasi_path_readlink(mount->folder, AT(inside), strlen(inside), AT(target), PATH_MAX, AT(&length)));
    /* The call that follows meets any other error again, unless a `..` drops this name. */
    if (error) return error != -EINVAL && strstr(rest, "/..") ? error : 0;
    if (length + strlen(rest) >= PATH_MAX) return -ENAMETOOLONG;
    memmove(rest + length, rest, strlen(rest) + 1);
    memcpy(rest, target, length);
    return 1;
}

/* Appends `rest` to `absolute` name by name. */
static long walk(char *absolute, char rest[PATH_MAX], bool follows_link, bool *may_be_private) {
    for (int links = 0;;) {
        char *name = rest + strspn(rest, "/");
        size_t length = strcspn(name, "/"), end = strlen(absolute);
        if (length == 0) return 0;
        bool is_dots = length <= 2 && strspn(name, ".") == length;
        if (is_dots && length == 2 && end > 0) *strrchr(absolute, '/') = 0;
        if (!is_dots) {
            if (end + 1 + length >= PATH_MAX) return -ENAMETOOLONG;
            absolute[end] = '/';
            memcpy(absolute + end + 1, name, length);
            absolute[end + 1 + length] = 0;
        }
        memmove(rest, name + length, strlen(name + length) + 1);
        if (is_dots || (!*rest && !follows_link)) continue;

        long is_link = expand_link(absolute, *may_be_private, rest);
        TRY(is_link);
        if (!is_link) continue;
        if (++links > MOST_LINKS) return -ELOOP;
        /* A link on the machine means the machine's /tmp. */
        *may_be_private = *may_be_private && mount_of(absolute, true)->folder == private_tmp;
        absolute[*rest == '/' ? 0 : end] = 0;
    }
}

long __sys_locate(int folder, const char *path, bool follows_link, struct location *into) {
    TRY(__sys_check_memory(path, 1));
    TRY(read_preopens());
    size_t length = strlen(path);
    if (length == 0) return -ENOENT;
    if (length >= PATH_MAX) return -ENAMETOOLONG;

    const char *start = *path == '/' ? "" : working_directory;
    bool may_be_private = *path == '/' || works_in_private_tmp;
    if (*path != '/' && folder != AT_FDCWD) {
        OPEN_FILE(file, folder);
        if (file->kind != FOLDER) return -ENOTDIR;
        start = file->text, may_be_private = true;
    }
    char rest[PATH_MAX], *absolute = strcpy(into->absolute, start);
    TRY(walk(absolute, strcpy(rest, path), follows_link, &may_be_private));

    struct mount *mount = mount_of(absolute, may_be_private);
    bool is_above = !mount && leads_to_grant(absolute, strlen(absolute));
    into->place = __sys_is_built_in(absolute) ? BUILT_IN : is_above ? ABOVE_GRANT : ON_HOST;
    into->folder = mount ? mount->folder : refusing_folder;
    into->inside = !mount ? path : absolute[mount->length] ? absolute + mount->length + 1 : ".";
    /* The host then makes sure that it is a folder. */
    if (mount && path[length - 1] == '/' && absolute[mount->length]) strcat(absolute, "/");
    return 0;
}

long __sys_getcwd(char *into, size_t capacity) {
    TRY(read_preopens());
    const char *path = *working_directory ? working_directory : "/";
    if (strlen(path) >= capacity) return -ERANGE;
    return strlen(strcpy(into, path)) + 1;
}

static long change_directory(int folder, const char *path) {
    struct stat facts;
    LOCATE(location, folder, path, true);
    TRY(__sys_newfstatat(folder, path, &facts, 0));
    if (!S_ISDIR(facts.st_mode)) return -ENOTDIR;
    without_last_slash(location.absolute);
    strcpy(working_directory, location.absolute);
    works_in_private_tmp = location.folder == private_tmp;
    return 0;
}

long __sys_chdir(const char *path) { return change_directory(AT_FDCWD, path); }
long __sys_fchdir(int fd) { return change_directory(fd, "."); }
