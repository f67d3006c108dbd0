! Two ranks are killed, and the others recover: once by each module.
subroutine recover(team)
  use mpi
  use mpi_ext
  implicit none
  integer :: team, ierror, acknowledged, flag, old
  logical :: is_revoked
  call MPI_Barrier(team, ierror)
  if (ierror /= MPIX_ERR_PROC_FAILED .and. ierror /= MPI_ERR_REVOKED) error stop 'the barrier has worked'
  call MPIX_Comm_revoke(team, ierror)
  call MPIX_Comm_is_revoked(team, is_revoked, ierror)
  flag = 5
  call MPIX_Comm_agree(team, flag, ierror)
  call MPIX_Comm_ack_failed(team, 4, acknowledged, ierror)
  if (.not. is_revoked .or. flag /= 5 .or. acknowledged /= 1) error stop 'wrong after the first failure'
  old = team
  call MPIX_Comm_shrink(old, team, ierror)
end subroutine

program survivors
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: team
  type(MPI_Comm), asynchronous :: rest
  type(MPI_Request) :: request
  type(MPI_Group) :: failed
  integer :: rank, size, ierror
  integer, asynchronous :: flag
  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  team = MPI_COMM_WORLD
  call recover(team%MPI_VAL)

  flag = 3
  call MPIX_Comm_iagree(team, flag, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  if (ierror /= MPIX_ERR_PROC_FAILED .or. flag /= 3) error stop 'wrong after the second failure'
  call MPIX_Comm_get_failed(team, failed)
  call MPI_Group_size(failed, size)
  if (size /= 1) error stop 'not one has failed'
  call MPI_Group_free(failed)
  call MPIX_Comm_ishrink(team, rest, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Comm_size(rest, size)
  call MPI_Comm_rank(rest, rank)
  if (rank == 0 .and. size == 2) print '(a)', 'ok'
  call MPI_Comm_free(rest)
  call MPI_Comm_free(team)
  call MPI_Finalize()
end program
