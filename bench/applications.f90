! Usage: PROGRAM stencil|cg SIZE STEPS
! stencil.c and cg.c, as Fortran would have them. Prints the seconds from MPI_Init's return to the end of the check.
module applications
  use mpi_f08
  implicit none
  integer :: rank, ranks
contains
  real(8) function sum_of_all(value)
    real(8), intent(in) :: value
    call MPI_Allreduce(value, sum_of_all, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
  end function

  ! Fills the columns before and after this rank's with those of its neighbours.
  subroutine swap_edges(grid, height, columns)
    integer, intent(in) :: height, columns
    real(8), intent(inout) :: grid(height, 0:columns + 1)
    integer :: left, right
    left = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    right = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
    call MPI_Sendrecv(grid(:, 1), height, MPI_REAL8, left, 0, grid(:, columns + 1), height, MPI_REAL8, right, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(grid(:, columns), height, MPI_REAL8, right, 1, grid(:, 0), height, MPI_REAL8, left, 1, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

  ! Jacobi steps on an n by n grid. A sine wave only fades, at a known rate.
  logical function stencil(n, steps)
    integer, intent(in) :: n, steps
    real(8), allocatable :: grid(:, :), next(:, :), old(:, :), wave(:), start(:, :)
    real(8) :: angle
    integer :: columns, step, i, j
    columns = n / ranks
    angle = acos(-1d0) / (n + 1)
    wave = [(sin(angle * i), i = 1, n)]
    allocate (grid(0:n + 1, 0:columns + 1), next(0:n + 1, 0:columns + 1), source=0d0)
    do j = 1, columns
      grid(1:n, j) = wave * wave(rank * columns + j)
    end do
    start = grid(1:n, 1:columns)
    do step = 1, steps
      call swap_edges(grid, n + 2, columns)
      do j = 1, columns
        do i = 1, n
          next(i, j) = 0.25d0 * (grid(i, j - 1) + grid(i, j + 1) + grid(i - 1, j) + grid(i + 1, j))
        end do
      end do
      call move_alloc(grid, old)
      call move_alloc(next, grid)
      call move_alloc(old, next)
    end do
    stencil = sum(abs(grid(1:n, 1:columns) - cos(angle)**steps * start)) < 1d-6
  end function

  ! Conjugate gradients on a sparse matrix in compressed rows: a shifted Laplacian of an n by n grid.
  logical function cg(n, systems)
    integer, intent(in) :: n, systems
    integer, allocatable :: starts(:), columns(:)
    real(8), allocatable :: values(:), direction(:), known(:), x(:), residual(:), product(:)
    real(8) :: norm, before, length
    integer :: unknowns, offsets(5), system, left, row, i
    unknowns = n / ranks * n
    offsets = [-n, -1, 0, 1, n]
    allocate (starts(unknowns + 1), source=1)
    allocate (columns(5 * unknowns), values(5 * unknowns), x(unknowns), residual(unknowns), product(unknowns))
    allocate (direction(1 - n:unknowns + n), source=0d0)
    do row = 1, unknowns
      starts(row + 1) = starts(row)
      do i = 1, 5
        if ((i == 2 .and. mod(row, n) == 1) .or. (i == 4 .and. mod(row, n) == 0)) cycle
        columns(starts(row + 1)) = row + offsets(i)
        values(starts(row + 1)) = merge(4.02d0, -1d0, i == 3)
        starts(row + 1) = starts(row + 1) + 1
      end do
    end do

    cg = .true.
    do system = 0, systems - 1
      known = [(mod(rank * unknowns + i + system, 17) - 8, i = 0, unknowns - 1)]
      direction(1:unknowns) = known
      x = 0
      call multiply(n, unknowns, starts, columns, values, direction, residual)
      direction(1:unknowns) = residual
      norm = sum_of_all(dot_product(residual, residual))
      do left = 1, 1000
        if (norm <= 1d-16) exit
        call multiply(n, unknowns, starts, columns, values, direction, product)
        length = norm / sum_of_all(dot_product(direction(1:unknowns), product))
        x = x + length * direction(1:unknowns)
        residual = residual - length * product
        before = norm
        norm = sum_of_all(dot_product(residual, residual))
        direction(1:unknowns) = residual + norm / before * direction(1:unknowns)
      end do
      cg = cg .and. all(abs(x - known) < 1d-6)
    end do
  end function

  subroutine multiply(n, unknowns, starts, columns, values, vector, product)
    integer, intent(in) :: n, unknowns, starts(*), columns(*)
    real(8), intent(in) :: values(*)
    real(8), intent(inout) :: vector(1 - n:unknowns + n)
    real(8), intent(out) :: product(unknowns)
    real(8) :: total
    integer :: row, entry
    call swap_edges(vector, n, unknowns / n)
    do row = 1, unknowns
      total = 0
      do entry = starts(row), starts(row + 1) - 1
        total = total + values(entry) * vector(columns(entry))
      end do
      product(row) = total
    end do
  end subroutine
end module

program main
  use applications
  implicit none
  character(20) :: words(3)
  integer :: n, steps, i
  real(8) :: began
  logical :: is_right

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  do i = 1, 3
    call get_command_argument(i, words(i))
  end do
  read (words(2:), *) n, steps
  call MPI_Barrier(MPI_COMM_WORLD)
  began = MPI_Wtime()
  if (words(1) == 'stencil') then
    is_right = stencil(n, steps)
  else
    is_right = cg(n, steps)
  end if
  if (sum_of_all(merge(0d0, 1d0, is_right)) > 0) error stop 'a wrong result'
  if (rank == 0) print '(es9.3, a)', MPI_Wtime() - began, ' ok'
  call MPI_Finalize()
end program
