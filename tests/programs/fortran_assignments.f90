! Assignments to a whole allocatable array from an expression that mentions it.
program assignments
  use mpi_f08
  implicit none
  real(8), allocatable :: x(:), grid(:, :)
  integer, allocatable :: order(:), longer(:)
  character(:), allocatable :: words(:)
  integer :: i

  call MPI_Init()
  allocate (x(-1:2), source=[1d0, 2d0, 3d0, 4d0])
  x = x + 2 * [1, 1, 1, 1]
  if (lbound(x, 1) /= -1 .or. any(x /= [3, 4, 5, 6])) error stop 'an element by itself'
  x = x - x(-1)
  if (any(x /= [0, 1, 2, 3])) error stop 'an element that has been assigned already'
  x = x + x(2:-1:-1)
  if (any(x /= 3)) error stop 'a reversed section'
  x = x / sum(x)
  if (any(x /= 0.25d0)) error stop 'a sum'
  x = 4 * x(0:1)
  if (size(x) /= 2 .or. lbound(x, 1) /= 1 .or. any(x /= 1)) error stop 'a shorter section'

  grid = reshape([(i, i = 1, 6)], [2, 3])
  grid = 2 * grid
  grid = transpose(grid) + 1
  if (any(shape(grid) /= [3, 2]) .or. any(grid(:, 1) /= [3, 7, 11])) error stop 'another shape'

  order = [2, 3, 1]
  order = order(order)
  if (any(order /= [3, 1, 2])) error stop 'a vector subscript'
  longer = [1, 2, 3, 4]
  order = longer + sum(order)
  if (size(order) /= 4 .or. any(order /= [7, 8, 9, 10])) error stop 'the shape of another array'

  words = ['a', 'b']
  words = words // 'c'
  if (len(words) /= 2 .or. words(2) /= 'bc') error stop 'a longer string'
  call MPI_Finalize()
  print '(a)', 'ok'
end program
