import socket

from payonce.sandbox.ports import HOST, free_port


def test_a_chosen_port_is_not_given_again_nor_handed_out_by_the_system():
    def from_the_system():
        with socket.create_server((HOST, 0)) as listener:
            return listener.getsockname()[1]

    chosen = [free_port() for _ in range(1000)]

    assert len(set(chosen)) == len(chosen)
    assert set(chosen).isdisjoint(from_the_system() for _ in range(1000))
