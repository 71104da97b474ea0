#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVD at+0(FP), R0
	MOVD lines+8(FP), R1

next:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $1, R1
	BGT  next
	RET

TEXT ·prefetchToWrite(SB), NOSPLIT, $0-8
	MOVD at+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

TEXT ·prefetchEach(SB), NOSPLIT, $0-16
	MOVD addresses+0(FP), R2
	MOVD n+8(FP), R1

next:
	MOVD.P 8(R2), R0
	PRFM   (R0), PLDL1KEEP
	SUBS   $1, R1
	BGT    next
	RET
