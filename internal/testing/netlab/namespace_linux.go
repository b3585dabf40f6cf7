package netlab

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const currentNamespace = "/proc/thread-self/ns/net"

// newNamespace makes a network namespace that lasts while the file is open.
func newNamespace() (file *os.File, err error) {
	err = excursion(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		file, err = os.Open(currentNamespace)
		return err
	})
	return file, err
}

func inNamespace(namespace *os.File, f func() error) error {
	return excursion(func() error {
		if err := enter(namespace); err != nil {
			return err
		}
		return f()
	})
}

// excursion lets f change the thread's namespace. The thread is brought back
// and not left to end, as its end would kill the daemons that it started.
func excursion(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(currentNamespace)
	if err != nil {
		return err
	}
	defer func() {
		if err := enter(home); err != nil {
			panic(err) // other goroutines would run in the wrong namespace
		}
		_ = home.Close()
	}()
	return f()
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}
