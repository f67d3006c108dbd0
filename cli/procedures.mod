!mod$ v1 sum:182e9a985d38c6fc
module procedures
contains
function rotated(z,turns)
complex(8),value::z
integer(4),value::turns
complex(8)::rotated
end
recursive function digits_of(depth,outer) result(digits)
integer(4),intent(in)::depth
interface
function outer(text)
character(*,1)::text
integer(4)::outer
end
end interface
integer(4)::digits
end
function large_arrays(n)
integer(4),intent(in)::n
real(8)::large_arrays
end
end
