package resp

// Peek fills args with the first arguments of the command that starts input, and returns its size. It returns 0 for a
// command that is incomplete, inline, or has a hundred arguments or a hundred bytes in one. It is for looking ahead:
// only a Framer decides what is valid.
func Peek(input []byte, args [][]byte) (size int) {
	count, size := readShortNumber(input)
	if size == 0 || input[0] != '*' {
		return 0
	}
	clear(args)
	for i := range int(count) {
		length, header := readShortNumber(input[size:])
		start, end := size+header, size+header+int(length)
		if size = end + len("\r\n"); header == 0 || size > len(input) {
			return 0
		}
		if i < len(args) {
			args[i] = input[start:end]
		}
	}
	return size
}
