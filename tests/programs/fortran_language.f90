! What flang does by means that WebAssembly lacks, or in another way than gfortran. The expected texts and
! numbers are gfortran's.
module procedures
  implicit none
contains
  complex(8) function rotated(z, turns)
    complex(8), value :: z
    integer, value :: turns
    rotated = z * (0, 1)**turns
  end function

  ! Each call passes on a procedure that must see that call's own variables.
  recursive integer function digits_of(depth, outer) result(digits)
    integer, intent(in) :: depth
    interface
      integer function outer(text)
        character(*) :: text
      end function
    end interface
    if (depth == 0) then
      digits = outer('four')
    else
      digits = digits_of(depth - 1, inner)
    end if
  contains
    integer function inner(text)
      character(*) :: text
      inner = 10 * outer(text) + depth
    end function
  end function

  real(8) function large_arrays(n)
    integer, intent(in) :: n
    real(8) :: fixed(2000000), automatic(n)
    call random_number(fixed)
    call random_number(automatic)
    large_arrays = (sum(fixed) + sum(automatic)) / (size(fixed) + n)
  end function
end module

program language
  use mpi_f08
  use omp_lib
  use procedures
  implicit none
  integer :: rank, ranks, turn, total
  complex(8), volatile :: z = (3, 4)
  complex, volatile :: w = (0, 2)
  real(8) :: draw, lowest, highest
  character(120) :: text

  call MPI_Init_thread(MPI_THREAD_FUNNELED, turn)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  if (abs(abs(z) - 5) + abs(sqrt(z) - (2, 1)) + abs(exp(log(z)) - z) + abs(z**z / exp(z * log(z)) - 1) > 1d-12) error stop 'complex(8)'
  if (abs(sqrt(w) - (1, 1)) + abs(sin(w)**2 + cos(w)**2 - 1) + abs(w**rank - (0, 2.0)**rank) > 1e-4) error stop 'complex'
  if (rotated(z, 1) /= (-4, 3) .or. dot_product([z, z], [z, z]) /= 50) error stop 'by value'

  do turn = 1, 100
    if (digits_of(3, length) /= 4321) error stop 'internal procedures'
  end do
  if (abs(large_arrays(2000000) - 0.5) > 0.01) error stop 'large arrays'

  call random_number(draw)
  call MPI_Allreduce(draw, lowest, 1, MPI_REAL8, MPI_MIN, MPI_COMM_WORLD)
  call MPI_Allreduce(draw, highest, 1, MPI_REAL8, MPI_MAX, MPI_COMM_WORLD)
  if (ranks > 1 .and. lowest == highest) error stop 'each rank has its own random numbers'
  call random_seed(put=[(turn, turn = 1, 8)])
  call random_number(draw)
  if (draw /= 0.47107089936082125d0) error stop 'a seed'

  write (text, *) 1, -2_8, .true., 'a', 'b', 0.5, -1e10, 1d0 / 3
  if (text /= '           1                   -2 T ab  0.500000000      -1.00000000E+10  0.33333333333333331') error stop text
  write (text, *) w, [z]
  if (text /= '             (0.00000000,2.00000000)               (3.0000000000000000,4.0000000000000000)') error stop text
  write (text, '(*(g0, 1x))') 1.0, 0.1d0, 1e20
  if (text /= '1.00000000 0.10000000000000001 0.100000002E+21') error stop text

  total = 0
  !$omp parallel num_threads(3) reduction(+: total)
  !$omp critical
  total = total + omp_get_thread_num() + 1
  !$omp end critical
  !$omp end parallel
  if (total /= 6) error stop 'OpenMP'

  if (rank == 0) print '(a)', 'ok'
  call MPI_Finalize()
contains
  integer function length(word)
    character(*) :: word
    length = len(word) + ranks - ranks
  end function
end program
