! mpi_f08, with buffers that are array sections, in each kind of operation that outlasts its call.
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: field(4, 6)
  integer :: rank, ranks, next, previous, column
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  call messages()
  call persistent_requests()
  call collectives()
  call windows()
  call files()
  call random_shapes()
  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize()
contains
  function row_of(owner) result(row)
    integer :: owner, row(6)
    row = [(10 * owner + column, column = 1, 6)]
  end function

  subroutine reset()
    field = 0
    field(2, :) = row_of(rank)
  end subroutine

  subroutine messages()
    type(MPI_Status) :: statuses(2)
    integer(MPI_COUNT_KIND) :: count
    integer :: turn
    logical :: is_done
    ! The program may use the part of a section that a receive leaves alone.
    call reset()
    call MPI_Irecv(field(4, :), 5, MPI_INTEGER, previous, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(field(2, 6:1:-1), 5_MPI_COUNT_KIND, MPI_INTEGER, next, 0, MPI_COMM_WORLD, requests(2))
    field(4, 6) = -1
    call MPI_Waitall(2, requests, statuses)
    call MPI_Get_count(statuses(1), MPI_INTEGER, count)
    if (any(field(4, :) /= [10 * previous + [6, 5, 4, 3, 2], -1]) .or. count /= 5) error stop 'MPI_Irecv'
    if (statuses(1)%MPI_SOURCE /= previous .or. requests(1) /= MPI_REQUEST_NULL) error stop 'MPI_Waitall'

    do turn = 1, 20
      call reset()
      call MPI_Irecv(field(1, :), 6, MPI_INTEGER, previous, 1, MPI_COMM_WORLD, requests(1))
      call MPI_Issend(field(2, :), 6, MPI_INTEGER, next, 1, MPI_COMM_WORLD, requests(2))
      call MPI_Request_free(requests(2))
      is_done = .false.
      do while (.not. is_done)
        call MPI_Request_get_status(requests(1), is_done, MPI_STATUS_IGNORE)
      end do
      if (any(field(1, :) /= row_of(previous))) error stop 'MPI_Request_get_status'
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      call MPI_Barrier(MPI_COMM_WORLD)
    end do
  end subroutine

  subroutine persistent_requests()
    integer :: turn
    call MPI_Recv_init(field(4, :), 6, MPI_INTEGER, previous, 2, MPI_COMM_WORLD, requests(1))
    call MPI_Send_init(field(2, :), 6, MPI_INTEGER, next, 2, MPI_COMM_WORLD, requests(2))
    do turn = 1, 3
      call reset()
      field(2, :) = field(2, :) + turn / 2
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      if (any(field(4, :) /= row_of(previous) + turn / 2)) error stop 'MPI_Startall'
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine collectives()
    integer, asynchronous :: gathered(2, 2 * ranks)
    integer :: other
    call reset()
    gathered = 0
    call MPI_Iallgather(field(2, 1:3:2), 2, MPI_INTEGER, gathered(1, :), 2, MPI_INTEGER, MPI_COMM_WORLD, requests(1))
    field(3, :) = 1
    call MPI_Iallreduce(MPI_IN_PLACE, field(3, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(gathered(1, :) /= [(10 * other + [1, 3], other = 0, ranks - 1)]) .or. any(gathered(2, :) /= 0)) error stop 'MPI_Iallgather'
    if (any(field(3, :) /= ranks)) error stop 'MPI_Iallreduce'
  end subroutine

  subroutine windows()
    integer, asynchronous :: exposed(6)
    type(MPI_Win) :: win
    call reset()
    call MPI_Win_create(exposed, 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(field(2, :), 6, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 6, MPI_INTEGER, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    if (any(exposed /= row_of(previous))) error stop 'MPI_Put'
    call MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win)
    call MPI_Get(field(4, :), 6, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 6, MPI_INTEGER, win)
    call MPI_Win_unlock(next, win)
    if (any(field(4, :) /= row_of(rank))) error stop 'MPI_Get'
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    call reset()
    call MPI_File_open(MPI_COMM_WORLD, 'rows.bin  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_write_at_all(file, 24_MPI_OFFSET_KIND * rank, field(2, :), 6, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at_all_begin(file, 24_MPI_OFFSET_KIND * rank, field(1, :), 6, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, field(1, :), MPI_STATUS_IGNORE)
    if (any(field(1, :) /= row_of(rank))) error stop 'a split collective'
    call MPI_File_close(file)
  end subroutine

  ! Fortran's own assignment of the same sections is the model.
  subroutine random_shapes()
    integer, asynchronous :: from(5, 6, 7), to(5, 6, 7)
    integer :: wanted(5, 6, 7), first(3), last(3), step(3), turn
    real :: draws(3, 3)
    call random_seed(put=[(column, column = 1, 8)])
    from = reshape([(column, column = 1, size(from))], shape(from))
    do turn = 1, 200
      call random_number(draws)
      first = 1 + int(draws(:, 1) * shape(from))
      last = 1 + int(draws(:, 2) * shape(from))
      step = sign(1 + int(draws(:, 3) * 3), last - first)
      to = 0
      wanted = 0
      associate (source => from(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3)), &
                 target => to(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3)))
        wanted(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3)) = source
        call MPI_Irecv(target, size(source), MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
        call MPI_Send(source, size(source), MPI_INTEGER, 0, 0, MPI_COMM_SELF)
      end associate
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      if (any(to /= wanted)) error stop 'a section of three dimensions'
    end do
  end subroutine
end program
