! Computes pi as the area under 4 / (1 + x * x). Each rank adds up its share of the strips.
program pi
  use mpi_f08
  implicit none
  integer, parameter :: strips = 1000000
  integer :: rank, ranks, strip
  real(8) :: x, mine, area

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  mine = 0
  do strip = rank + 1, strips, ranks
    x = (strip - 0.5d0) / strips
    mine = mine + 4 / (1 + x * x) / strips
  end do

  call MPI_Reduce(mine, area, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) print '(a, f12.10)', 'pi is about ', area
  call MPI_Finalize()
end program
