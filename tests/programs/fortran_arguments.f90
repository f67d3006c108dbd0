! `use mpi`, with each kind of argument that differs from C's.
module callbacks
  use mpi
  implicit none
  integer :: deleted = 0, handled = 0
contains
  subroutine larger_magnitude(in, inout, count, datatype)
    integer :: count, datatype, in(count), inout(count)
    if (datatype /= MPI_INTEGER) error stop 'the datatype of an op'
    where (abs(in) > abs(inout)) inout = in
  end subroutine

  subroutine add_state(comm, keyval, state, value, copy, flag, ierror)
    integer :: comm, keyval, ierror
    integer(MPI_ADDRESS_KIND) :: state, value, copy
    logical :: flag
    copy = value + state
    flag = comm == MPI_COMM_WORLD
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, keyval, value, state, ierror)
    integer :: comm, keyval, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = deleted + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine remember_class(comm, code)
    integer :: comm, code, ierror
    if (comm == MPI_COMM_SELF) call MPI_Error_class(code, handled, ierror)
  end subroutine

  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    status(MPI_TAG) = int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine free_request(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    deleted = -1
    ierror = MPI_SUCCESS
  end subroutine
end module

program arguments
  use callbacks
  implicit none
  integer :: rank, ranks, ierror

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call strings()
  call indices()
  call topologies()
  call attributes()
  call other_callbacks()
  call memory()
  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize(ierror)
contains
  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(8) :: value
    integer :: info, length
    logical :: flag
    call MPI_Comm_set_name(MPI_COMM_SELF, ' mine   ', ierror)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
    if (name /= ' mine' .or. length /= 5) error stop 'a name'

    call MPI_Info_create(info, ierror)
    call MPI_Info_set(info, '  key ', ' a value  ', ierror)
    length = 3
    call MPI_Info_get_string(info, 'key', length, value, flag, ierror)
    if (.not. flag .or. value /= 'a v' .or. length /= 7) error stop 'a value'
    call MPI_Info_get(info, 'other', 8, value, flag, ierror)
    if (flag .or. value /= 'a v') error stop 'a missing key'
    call MPI_Info_free(info, ierror)
  end subroutine

  subroutine indices()
    integer :: requests(40), found(40), statuses(MPI_STATUS_SIZE, 40), index, count
    integer, asynchronous :: got(2)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got(1), 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, requests(1), ierror)
    call MPI_Irecv(got(2), 1, MPI_INTEGER, 0, 2, MPI_COMM_SELF, requests(40), ierror)
    call MPI_Send(20, 1, MPI_INTEGER, 0, 2, MPI_COMM_SELF, ierror)
    call MPI_Waitany(40, requests, index, MPI_STATUS_IGNORE, ierror)
    if (index /= 40 .or. requests(40) /= MPI_REQUEST_NULL) error stop 'MPI_Waitany'
    call MPI_Send(10, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, ierror)
    call MPI_Waitsome(40, requests, count, found, statuses, ierror)
    if (count /= 1 .or. found(1) /= 1 .or. statuses(MPI_TAG, 1) /= 1 .or. any(got /= [10, 20])) error stop 'MPI_Waitsome'
    call MPI_Waitany(40, requests, index, MPI_STATUS_IGNORE, ierror)
    if (index /= MPI_UNDEFINED .or. any(MPI_STATUS_IGNORE /= 0)) error stop 'no request'
  end subroutine

  subroutine topologies()
    integer :: ring, graph, dims(2), coords(2), got(4), in, out, all(ranks), at
    integer(MPI_ADDRESS_KIND) :: places(4) = [0, 4, 8, 12]
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., ring, ierror)
    call MPI_Cart_get(ring, 2, dims, periods, coords, ierror)
    if (.not. periods(1) .or. periods(2) .or. any(coords /= [rank, 0])) error stop 'logicals'
    got = -1
    call MPI_Neighbor_alltoallw([(rank, at = 1, 4)], [1, 1, 1, 1], places, [(MPI_INTEGER, at = 1, 4)], &
                                got, [1, 1, 1, 1], places, [(MPI_INTEGER, at = 1, 4)], ring, ierror)
    if (any(got /= [modulo(rank - 1, ranks), modulo(rank + 1, ranks), -1, -1])) error stop 'MPI_Neighbor_alltoallw'

    all = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [MPI_DATATYPE_NULL], all, [(1, at = 1, ranks)], &
                       [(4 * at, at = 0, ranks - 1)], [(MPI_INTEGER, at = 1, ranks)], ring, ierror)
    if (any(all /= [(at, at = 0, ranks - 1)])) error stop 'MPI_Alltoallw'

    call MPI_Dist_graph_create_adjacent(ring, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, ierror)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, ierror)
    if (weighted) error stop 'MPI_UNWEIGHTED'
    call MPI_Comm_free(graph, ierror)
    call MPI_Comm_free(ring, ierror)
  end subroutine

  subroutine attributes()
    integer :: keyval, copy
    integer(MPI_ADDRESS_KIND) :: value
    logical :: flag
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, ierror)
    if (.not. flag .or. value /= 2**30 - 1) error stop 'MPI_TAG_UB'
    call MPI_Comm_create_keyval(add_state, count_deletion, keyval, 3_MPI_ADDRESS_KIND, ierror)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, 2_MPI_ADDRESS_KIND**40, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
    call MPI_Comm_get_attr(copy, keyval, value, flag, ierror)
    call MPI_Comm_free(copy, ierror)
    if (.not. flag .or. value /= 2_MPI_ADDRESS_KIND**40 + 3 .or. deleted /= 1) error stop 'an attribute'
  end subroutine

  subroutine other_callbacks()
    integer :: op, largest(2), handler, request, status(MPI_STATUS_SIZE)
    integer(MPI_ADDRESS_KIND) :: state = 42
    call MPI_Op_create(larger_magnitude, .true., op, ierror)
    call MPI_Allreduce([-rank, rank], largest, 2, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
    if (any(largest /= [1 - ranks, ranks - 1])) error stop 'an op'
    call MPI_Op_free(op, ierror)

    call MPI_Comm_create_errhandler(remember_class, handler, ierror)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierror)
    call MPI_Errhandler_free(handler, ierror)
    call MPI_Send(op, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, ierror)
    if (handled /= MPI_ERR_RANK .or. ierror == MPI_SUCCESS) error stop 'an error handler'

    call MPI_Grequest_start(query, free_request, free_request, state, request, ierror)
    call MPI_Grequest_complete(request, ierror)
    call MPI_Wait(request, status, ierror)
    if (status(MPI_TAG) /= 42 .or. deleted /= -1) error stop 'a generalized request'
  end subroutine

  subroutine memory()
    use iso_c_binding
    type(c_ptr) :: base
    real, pointer :: numbers(:)
    integer :: win
    integer(MPI_ADDRESS_KIND) :: address, value
    logical :: flag
    call MPI_Win_allocate(40_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, ierror)
    call c_f_pointer(base, numbers, [10])
    call MPI_Get_address(numbers, address, ierror)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, ierror)
    if (value /= address) error stop 'MPI_WIN_BASE'
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, ierror)
    if (value /= 40) error stop 'MPI_WIN_SIZE'
    call MPI_Win_free(win, ierror)
  end subroutine
end program
