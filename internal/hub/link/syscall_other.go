//go:build !linux

package link

import "syscall"

func writeFD(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }

func readFD(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }
