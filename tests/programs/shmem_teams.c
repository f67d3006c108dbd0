// Teams, contexts, and the collectives on teams and on active sets.
#include <complex.h>

#include "check_shmem.h"

enum { MOST = 16 };
static int from[MOST * 6], to[MOST * MOST];
static long sync_array[SHMEM_SYNC_SIZE];
static int work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];

static void reset(void) {
    FOR(i, LENGTH(from)) from[i] = 100 * me + i;
    FOR(i, LENGTH(to)) to[i] = GUARD;
}

// Calls the team's form, or without a team the active set's.
#define EITHER(on_team, on_set, ...) do { \
    reset(); \
    if (team) EQ(on_team(team, to, from, __VA_ARGS__), 0); \
    else on_set(to, from, __VA_ARGS__, start, stride / 2, size, sync_array); \
} while (0)

// The members are `size` PEs from `start`.
static void collectives(shmem_team_t team, int start, int stride, int size) {
    int pe = (me - start) / stride, root = size - 1, at = 0, sum = 0;
#define FIRST(pe) (100 * (start + (pe) * stride))
    EITHER(shmem_broadcast, shmem_broadcast32, 2, root);
    if (team || pe != root) INTS(to, FIRST(root), FIRST(root) + 1, GUARD);
    else EQ(to[0], GUARD);

    EITHER(shmem_fcollect, shmem_fcollect32, 2);
    FOR(i, 2 * size) EQ(to[i], FIRST(i / 2) + i % 2);
    EQ(to[2 * size], GUARD);

    EITHER(shmem_collect, shmem_collect32, pe);
    FOR(other, size) FOR(i, other) EQ(to[at++], FIRST(other) + i);
    EQ(to[at], GUARD);

    EITHER(shmem_alltoall, shmem_alltoall32, 2);
    FOR(i, 2 * size) EQ(to[i], FIRST(i / 2) + 2 * pe + i % 2);

    EITHER(shmem_alltoalls, shmem_alltoalls32, 2, 3, 2);
    FOR(i, 2 * size) INTS(to + 2 * i, FIRST(i / 2) + 3 * (2 * pe + i % 2), GUARD);

    reset();
    if (team) shmem_sum_reduce(team, from, from, 2);
    else shmem_int_sum_to_all(from, from, 2, start, stride / 2, size, work, sync_array);
    FOR(other, size) sum += FIRST(other);
    INTS(from, sum, sum + size, 100 * me + 2);
    if (team) shmem_sync(team);
    else shmem_sync(start, stride / 2, size, sync_array);
    EQ(sync_array[0], SHMEM_SYNC_VALUE);
}

#define REDUCE(T, op, value, want) do { \
    static T in, out; \
    in = value; \
    shmem_##op##_reduce(EVERYONE, &out, &in, 1); \
    TRUE(out == (T)(want)); \
} while (0)

static void reductions(void) {
    REDUCE(unsigned char, or, 1 << me % 8, ranks < 8 ? (1 << ranks) - 1 : 255);
    REDUCE(int64_t, and, ~(1ll << (me + 32)), ~(((1ll << ranks) - 1) << 32));
    REDUCE(size_t, xor, 6, ranks % 2 * 6);
    REDUCE(signed char, min, me - 1, -1);
    REDUCE(unsigned short, max, me - 1, 65535);
    REDUCE(float, max, me + 0.5, ranks - 0.5);
    REDUCE(long double, sum, 0.5, ranks / 2.0);
    REDUCE(double, prod, 2, 1 << ranks);
    REDUCE(float complex, sum, 1 + 2 * I, ranks + 2 * ranks * I);
    REDUCE(double complex, prod, me < 2 ? I : 1, ranks > 1 ? -1 : I);
}

static void strided(int start, int stride, int size) {
    static int cell;
    shmem_team_t team, owner;
    shmem_team_config_t config = {3}, told = {0};
    shmem_ctx_t ctx;
    int pe = (me - start) % stride ? -1 : (me - start) / stride;
    EQ(shmem_team_split_strided(EVERYONE, start, stride, size, &config, SHMEM_TEAM_NUM_CONTEXTS, &team), 0);
    if (pe < 0 || pe >= size) {
        TRUE(team == SHMEM_TEAM_INVALID && shmem_team_my_pe(team) == -1 && shmem_team_n_pes(team) == -1);
        TRUE(shmem_team_create_ctx(team, 0, &ctx) && ctx == SHMEM_CTX_INVALID);
    } else {
        TRUE(shmem_team_my_pe(team) == pe && shmem_team_n_pes(team) == size);
        TRUE(!shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &told) && told.num_contexts == 3);
        EQ(shmem_team_translate_pe(team, size - 1, EVERYONE), start + (size - 1) * stride);
        EQ(shmem_team_translate_pe(team, size, EVERYONE), -1);
        EQ(shmem_team_create_ctx(team, SHMEM_CTX_PRIVATE, &ctx), 0);
        TRUE(!shmem_ctx_get_team(ctx, &owner) && owner == team);
        shmem_p(ctx, &cell, 1000 * size + pe, (pe + 1) % size);
        shmem_ctx_quiet(ctx);
        shmem_sync(team);
        EQ(cell, 1000 * size + (pe + size - 1) % size);
        collectives(team, start, stride, size);
        if (stride > 0) FOR(use, 2) collectives(SHMEM_TEAM_INVALID, start, stride, size);
    }
    shmem_ctx_destroy(ctx);
    shmem_team_destroy(team);
}

// A grid on the PEs in reverse, whose last row may be short.
static void grid(int width) {
    shmem_team_t reversed, row, column;
    shmem_team_split_strided(EVERYONE, ranks - 1, -1, ranks, NULL, 0, &reversed);
    EQ(shmem_team_split_2d(reversed, width, NULL, 0, &row, NULL, 0, &column), 0);
    int pe = ranks - 1 - me, x = pe % width, y = pe / width, rest = ranks - y * width;
    TRUE(shmem_team_my_pe(row) == x && shmem_team_my_pe(column) == y);
    EQ(shmem_team_n_pes(row), rest < width ? rest : width);
    collectives(row, me + x, -1, shmem_team_n_pes(row));
    collectives(column, ranks - 1 - x, -width, (ranks - x + width - 1) / width);
    FOR(other, shmem_team_n_pes(row)) EQ(shmem_team_translate_pe(row, other, column), other == x ? y : -1);
    shmem_team_destroy(reversed);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

static void refusals(void) {
    shmem_team_t team = EVERYONE, other;
    TRUE(shmem_team_split_strided(EVERYONE, 0, 1, ranks + 1, NULL, 0, &team) && team == SHMEM_TEAM_INVALID);
    TRUE(shmem_team_split_strided(EVERYONE, 0, 0, 2, NULL, 0, &team));
    TRUE(shmem_team_split_strided(EVERYONE, 0, 1 << 30, 5, NULL, 0, &team));
    TRUE(shmem_team_split_strided(EVERYONE, 0, 1, 1, NULL, SHMEM_TEAM_NUM_CONTEXTS, &team));
    TRUE(shmem_team_split_strided(SHMEM_TEAM_INVALID, 0, 1, 1, NULL, 0, &team));
    TRUE(shmem_team_split_2d(EVERYONE, 0, NULL, 0, &team, NULL, 0, &other));
}

int main(void) {
    begin_shmem();
    TRUE(ranks <= MOST);
    RUN(collectives(SHMEM_TEAM_SHARED, me, 1, 1));
    RUN(strided(0, 1, ranks));
    RUN(strided(0, 2, (ranks + 1) / 2));
    RUN(strided(ranks - 1, -2, (ranks + 1) / 2));
    if (ranks > 1) RUN(strided(1, 1, ranks - 1));
    FOR(width, 4) RUN(grid(width + 1));
    RUN(reductions());
    RUN(refusals());
    return end_shmem();
}
