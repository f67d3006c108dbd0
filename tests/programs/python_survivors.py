"""A rank is killed, and the others recover by mpi4py's methods."""

import signal

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    signal.raise_signal(signal.SIGKILL)
try:
    world.Barrier()
    raise AssertionError("the barrier has worked")
except MPI.Exception as error:
    assert error.Get_error_class() in (MPI.ERR_PROC_FAILED, MPI.ERR_REVOKED)
    world.Revoke()
assert world.Is_revoked()
team, request = world.Ishrink()
request.Wait()
failed = world.Get_failed()
assert failed.size == 1 and world.Ack_failed() == 1
failed.Free()
assert world.Agree(6 if world.rank == 1 else 3) == 2
assert team.allreduce(1) == world.size - 1
if team.rank == 0:
    print("ok")
team.Free()
