// flags: -fsanitize=address
#include <setjmp.h>

#include "cases.h"

// The compiler must not know these, or it would fold the mistakes away.
static volatile int ten = 10, sink;
static int *volatile kept;
static int table[10];
static jmp_buf way_out;

__attribute__((noinline)) static void leave_by_longjmp(void) {
    int padded[10];
    kept = padded;
    longjmp(way_out, 1);
}

__attribute__((noinline)) static void fill_a_large_frame(void) {
    char large[1000];
    kept = (int *)large;
    memset(kept, 1, 100 * ten);
}

int main(int argc, char **argv) {
    begin();

    // run: 1 1
    // says: a write of 8 bytes at offset 88 goes past the end of a block of 88 bytes
    // says: rank 0 allocated the block
    CASE(past_a_block) {
        double *heat = malloc((ten + 1) * sizeof *heat); // FAULT
        kept = (int *)heat;
        heat[ten + 1] = 1; // FAULT
    }

    // run: 1 1
    // says: a read of 4 bytes at offset -4 starts before a block of 40 bytes
    CASE(before_a_block) {
        kept = calloc(ten, sizeof(int)); // FAULT
        sink = kept[ten - 11]; // FAULT
    }

    // run: 1 1
    // says: past the end of a block of 104857600 bytes
    CASE(past_a_block_of_a_large_heap) {
        kept = malloc(40 << 20), kept = malloc(40 << 20);
        kept = malloc(100 << 20); // FAULT
        memset(kept, 1, 100 << 20);
        kept[25 << 20] = 1; // FAULT
    }

    // run: 1 1
    // says: past the end of a block of 40 bytes
    CASE(past_a_block_from_mpi) {
        MPI_Alloc_mem(40, MPI_INFO_NULL, (void *)&kept); // FAULT
        kept[ten] = 1; // FAULT
    }

    // run: 1 1
    // says: past the end of the variable `values` (40 bytes, declared in line
    CASE(past_a_local_array) {
        int values[10], others[10];
        kept = others, kept = values;
        kept[ten] = 1; // FAULT
    }

    // run: 1 1
    // says: past the end of an array of 40 bytes on the stack
    CASE(past_an_array_of_variable_length) {
        int values[ten]; // FAULT
        kept = values;
        kept[ten] = 1; // FAULT
    }

    // run: 1 1
    // says: past the end of the global `table` (40 bytes)
    CASE(past_a_global) {
        kept = table;
        sink = kept[ten]; // FAULT
    }

    // run: 1 1
    // says: the variable `inner`
    // says: whose scope has ended
    CASE(after_its_scope) {
        {
            int inner = ten;
            kept = &inner;
        }
        sink = *kept; // FAULT
    }

    // run: 1 1
    // says: a read of 4 bytes is in a block of 40 bytes that has been freed
    CASE(after_free) {
        kept = malloc(40); // FAULT
        free(kept); // FAULT
        sink = kept[1]; // FAULT
    }

    // run: 1 1
    // says: that has been freed
    CASE(after_realloc) {
        kept = malloc(40); // FAULT
        sink = !realloc(kept, 80); // FAULT
        kept[1] = 1; // FAULT
    }

    // run: 1 1
    // says: double free: a block of 40 bytes is freed again
    CASE(double_free) {
        kept = malloc(40); // FAULT
        free(kept); // FAULT
        free(kept); // FAULT
    }

    // run: 1 134
    // says: invalid free: malloc did not return this pointer
    CASE(free_of_a_moved_pointer) {
        kept = malloc(40);
        free(kept + 2); // FAULT
    }

    // run: 1 1
    // says: a write of 27 bytes at offset 0 goes past the end of a block of 26 bytes
    CASE(no_room_for_the_terminator) {
        char *copy = malloc(strlen(argv[1])); // FAULT
        strcpy(copy, argv[1]); // FAULT
        puts(copy);
    }

    // run: 1 1
    // says: past the end of a block of 4 bytes
    CASE(unterminated_string) {
        char *word = malloc(4); // FAULT
        memset(word, 'a', ten - 6);
        printf("<%s>\n", word); // FAULT
    }

    // run: 1 1
    // says: a write of 80 bytes at offset 0
    CASE(copy_of_too_much) {
        kept = malloc(40); // FAULT
        memcpy(kept, ints, 8 * ten); // FAULT
    }

    // run: 2 0
    // says: memory is never freed
    // says: allocated 80 bytes in 10 blocks
    // warnings: 1
    CASE(leak) {
        for (int round = 0; round < ten; round++) kept = malloc(8); // FAULT
        kept = malloc(100);
        sink = !fopen("/dev/null", "r");
    }

    // run: 1 0
    // never: rmpi-wasm
    CASE(frames_that_longjmp_has_left) {
        if (!setjmp(way_out)) leave_by_longjmp();
        fill_a_large_frame();
    }

    // run: 4 1
    // says: the root's buffer holds 32 bytes, and 4 ranks send 128
    CASE(gather_into_one_share) {
        int *all = malloc(8 * sizeof *all); // FAULT
        MPI_Gather(ints, 8, MPI_INT, all, 8, MPI_INT, 0, WORLD); // FAULT
    }

    // run: 2 1
    // says: the root's buffer holds 40 bytes, and 2 ranks get 48
    // says: the global `table`
    CASE(scatter_of_too_much) {
        MPI_Scatter(table, 6, MPI_INT, ints, 6, MPI_INT, 0, WORLD); // FAULT
    }

    // run: 2 1
    // says: the buffer holds 388 bytes, and the call names 404
    CASE(column_of_too_many_rows) {
        MPI_Datatype column;
        kept = malloc(100 * sizeof(int)); // FAULT
        MPI_Type_vector(11, 1, 10, MPI_INT, &column), MPI_Type_commit(&column);
        if (rank == 0) MPI_Send(kept + 3, 1, column, 1, 0, WORLD); // FAULT
    }

    // run: 2 1
    // says: the buffer of 40 bytes is in a block of 40 bytes that has been freed
    CASE(receive_into_a_freed_block) {
        kept = malloc(40); // FAULT
        free(kept); // FAULT
        MPI_Recv(kept, 10, MPI_INT, next, 0, WORLD, IGNORE); // FAULT
    }

    // run: 1 1
    // says: the input buffer holds 40 bytes
    CASE(pack_of_too_much) {
        MPI_Pack(table, 11, MPI_INT, ints, sizeof ints, &x, WORLD); // FAULT
    }

    // run: 1 1
    // says: the buffer holds 40 bytes, and the call names 44
    CASE(file_write_of_too_much) {
        MPI_File file;
        MPI_File_open(WORLD, "/tmp/data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_write(file, table, 11, MPI_INT, IGNORE); // FAULT
    }

    // run: 2 1
    // says: bytes are read while MPI may still be filling them
    CASE(read_of_a_pending_receive) {
        MPI_Irecv(ints, 4, MPI_INT, next, 0, WORLD, &request); // FAULT
        sink = ints[3]; // FAULT
    }

    // run: 2 1
    // says: bytes are written while MPI may still be sending them
    CASE(write_to_a_pending_send) {
        MPI_Send_init(ints, 4, MPI_INT, next, 0, WORLD, &request);
        ints[0] = ten;
        MPI_Start(&request); // FAULT
        sink = ints[0];
        ints[1] = ten; // FAULT
    }

    // run: 2 1
    // says: bytes are freed while MPI may still be sending them
    CASE(free_of_a_pending_send) {
        kept = calloc(4, sizeof(int));
        MPI_Isend(kept, 4, MPI_INT, next, 0, WORLD, &request); // FAULT
        free(kept); // FAULT
    }

    // run: 2 1
    // says: MPI may still be sending them
    CASE(increment_in_a_pending_send) {
        int *block = kept = calloc(4, sizeof(int));
        MPI_Isend(block, 4, MPI_INT, next, 0, WORLD, &request); // FAULT
        block[ten - 9]++; // FAULT
        MPI_Wait(&request, IGNORE);
    }

    // run: 2 1
    // says: a buffer's variable has gone out of scope
    CASE(send_of_a_variable_that_ends) {
        {
            int value = ten;
            MPI_Isend(&value, 1, MPI_INT, next, 0, WORLD, &request); // FAULT
        }
        MPI_Recv(&x, 1, MPI_INT, next, 0, WORLD, IGNORE);
        MPI_Wait(&request, IGNORE); // FAULT
    }

    // run: 2 1
    // says: still be filling them
    CASE(read_of_a_pending_collective) {
        MPI_Iallreduce(&y, &x, 1, MPI_INT, MPI_SUM, WORLD, &request); // FAULT
        sink = x; // FAULT
    }

    // run: 2 1
    // says: still be filling them
    CASE(read_of_a_pending_get) {
        expose(), MPI_Win_lock_all(0, win);
        MPI_Get(&x, 1, MPI_INT, next, 0, 1, MPI_INT, win); // FAULT
        MPI_Win_flush(rank, win);
        sink = x; // FAULT
    }

    // run: 2 0 --check
    // never: rmpi-wasm
    CASE(neighbours_of_pending_buffers) {
        MPI_Datatype odd;
        MPI_Type_vector(4, 1, 2, MPI_INT, &odd), MPI_Type_commit(&odd);
        MPI_Irecv(ints + 1, 1, odd, next, 0, WORLD, &requests[0]);
        MPI_Isend(more, 4, MPI_INT, next, 0, WORLD, &requests[1]);
        for (int at = 0; at < ten; at += 2) ints[at] = more[at / 2];
        MPI_Sendrecv(table + 10, 5, MPI_INT, MPI_PROC_NULL, 0, table + 10, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_Type_free(&odd);
        more[0] = ints[1];
        expose(), MPI_Win_lock_all(0, win);
        MPI_Rget(&x, 1, MPI_INT, next, 0, 1, MPI_INT, win, &request), MPI_Wait(&request, IGNORE);
        sink = x;
        MPI_Win_unlock_all(win), MPI_Win_free(&win);
    }

    // run: 2 0
    // says: a window's memory is freed before the window
    // warnings: 1
    CASE(window_that_is_freed_first) {
        kept = malloc(40);
        MPI_Win_create(kept, 40, 4, MPI_INFO_NULL, WORLD, &win); // FAULT
        free(kept); // FAULT
        MPI_Win_free(&win);
    }

    // run: 2 1 --check
    // says: rank 1 uses bytes 8 to 12 of its window while another rank accesses them
    CASE(store_beside_a_put) {
        expose(), MPI_Win_fence(0, win);
        if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win); // FAULT
        if (rank == 1) ints[2] = ten; // FAULT
        MPI_Win_fence(0, win);
    }

    // run: 2 1 --check
    // says: move one of them to another epoch
    CASE(load_before_the_fence) {
        expose(), MPI_Win_fence(0, win);
        if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win); // FAULT
        MPI_Barrier(WORLD);
        if (rank == 1) sink = ints[2]; // FAULT
        MPI_Win_fence(0, win);
    }

    // run: 2 1 --check
    // says: rank 1 wrote them in MPI_Recv
    CASE(message_beside_a_get) {
        expose(), MPI_Win_fence(0, win);
        if (rank == 0) MPI_Get(&x, 1, MPI_INT, 1, 0, 1, MPI_INT, win); // FAULT
        if (rank == 0) MPI_Send(&y, 1, MPI_INT, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, IGNORE); // FAULT
        MPI_Win_fence(0, win);
    }

    // run: 2 1 --check
    // says: rank 1 uses bytes 12 to 16
    CASE(store_while_exposed) {
        MPI_Group all;
        MPI_Comm_group(WORLD, &all), expose();
        ints[1] = ten;
        MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
        if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win); // FAULT
        if (rank == 1) ints[3] = ten; // FAULT
        MPI_Win_complete(win), MPI_Win_wait(win);
    }

    // run: 2 1 --check
    // says: put a barrier between them, or lock the window exclusively
    CASE(store_under_a_shared_lock) {
        expose(), MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win); // FAULT
        if (rank == 1) ints[0] = ten; // FAULT
        MPI_Win_unlock(1, win), MPI_Win_free(&win);
    }

    // run: 2 0 --check
    // says: warning: rank 1 uses bytes 0 to 4
    CASE(load_without_a_barrier) {
        expose();
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win); // FAULT
        if (rank == 0) MPI_Win_unlock(1, win);
        if (rank == 1) sink = ints[0]; // FAULT
        MPI_Win_free(&win);
    }

    // run: 2 0 --check
    // never: rmpi-wasm
    CASE(own_accesses_that_are_in_order) {
        expose();
        for (int way = 0; way < 3; way++) {
            if (rank == 1 && way == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
            if (rank == 1) ints[0] = ten;
            if (rank == 1 && way == 2) MPI_Win_unlock(1, win);
            if (way == 0) MPI_Barrier(WORLD);
            if (way == 1) MPI_Sendrecv(&x, 1, MPI_INT, next, 0, &y, 1, MPI_INT, next, 0, WORLD, IGNORE);
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
            if (rank == 0) MPI_Put(more, 4, MPI_INT, 1, 0, 4, MPI_INT, win);
            if (rank == 1) ints[4] = ten;
            MPI_Win_unlock(1, win);
            if (way == 1) MPI_Sendrecv(&x, 1, MPI_INT, next, 0, &y, 1, MPI_INT, next, 0, WORLD, IGNORE);
            else MPI_Barrier(WORLD);
            sink = ints[1];
            MPI_Barrier(WORLD);
        }
        MPI_Win_fence(0, win);
        MPI_Get(&x, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        sink = ints[0];
        MPI_Win_fence(0, win);
        ints[0] = ten;
        MPI_Win_free(&win);
    }

    MPI_Finalize();
}
