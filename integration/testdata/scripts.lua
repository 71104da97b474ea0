-- Each line is a script. KEYS is {'k'}, ARGV is {'3', '010'}, and a pilcrow stands for a line break.
return {1, -2.9, 'a', true, false, {}, {{1}}, 1e30, nil, 2}
return {{ok='A\r\nB'}, {err='X y'}, {err='-X y'}, {double=1.5}, {big_number='12'}, {map={a=1}}, {set={a=true}}, {ok=1}}
return {verbatim_string={format='md', string='text'}}
redis.setresp(3) return {true, false}
return type, 2
redis.call('hset', 'h', 'f', 'v') redis.call('zadd', 'z', 1.5, 'm') redis.call('sadd', 's', 'm')
redis.setresp(3) return cjson.encode({redis.call('hgetall', 'h'), redis.call('zscore', 'z', 'm'), redis.call('smembers', 's'), redis.call('ping'), redis.call('get', 'no') == nil})
return cjson.encode({redis.call('hgetall', 'h'), redis.call('get', 'no'), redis.call('blpop', 'no', 0), redis.pcall('incr', 'h').err})
local r = {} for i, n in ipairs{0.1, 1e15, 1e20, 1/3, 1e8, 2^62, -5, 1e-7, 1767225600123 * 4096} do r[i] = redis.call('echo', n) end return r
local a = 1¶local b = 2¶redis.call('incr', 'h')
local function f()¶error('deep', 2)¶end¶f()
redis.call()
redis.call({})
redis.call('nope')
redis.call('get')
redis.call('config', 'nope')
local r = {} for i, c in ipairs{{'multi'}, {'unwatch'}, {'auth', 'x'}, {'subscribe', 'c'}, {'client', 'id'}, {'acl', 'whoami'}, {'config', 'get', 'x'}, {'eval', '', 0}, {'script', 'flush'}, {'role'}, {'save'}} do r[i] = redis.pcall(unpack(c)) end return r
return {redis.call('wait', 0, 0), redis.call('publish', 'c', 'm'), #redis.call('time'), redis.call('dbsize')}
return {pcall(redis.call, 'nope')}
return {redis.error_reply('x'), redis.error_reply('-a b'), redis.error_reply(1), redis.status_reply('S'), redis.status_reply()}
error({err='MY own'})
error()
error('a', 0)
error('100% sure')
assert(false)
assert(nil, 'why')
return {redis.sha1hex(''), redis.sha1hex(1), redis.breakpoint(), redis.replicate_commands(), redis.LOG_WARNING, redis.REPL_ALL}
redis.sha1hex()
redis.setresp(4)
redis.log(1)
redis.log('a', 'b')
redis.log(9, 'b')
redis.log(redis.LOG_DEBUG, 'b', 1) redis.set_repl(redis.REPL_ALL)
redis.set_repl(9)
redis.acl_check_cmd('nope')
#!lua flags=x¶return 1
#!lua a=b¶return 1
#!py¶return 1
#!lua
#!lua flags=¶return 1
#!lua flags=no-writes,allow-stale¶return redis.call('set', 'a', 1)
return (
x = 1
redis = nil
function f() end
return x
return {os, 1}
return io
return dofile
return print
redis.call = 1
string.x = 1
_G.x = 1
setmetatable(_G, {})
rawset(redis, 'a', 1)
return {tostring(1e15), 1e14 .. '', 0.1 + 0.2 .. '', 1/3 .. '', 2^53 .. '', -1.5 .. '', 1/0 .. '', 1e100 .. '', 123456789012345678 .. '', 1e-5 .. ''}
return {010, 0x10, ARGV[2] + 1, -ARGV[2], '1e2' * 1, ' 5 ' % 3, -5 % 3, 5 % -3, 2 ^ 10, '0x10' + 0}
local r = {} for i, s in ipairs{'1e3', '.5', '5.', '0x1F', ' 1 ', '', 'a', '1_0', '1 2', '010', '-0', '+1', '0b1', '1e', '9007199254740993'} do r[i] = tostring(tonumber(s)) end return r
return {tonumber('ff', 16), tonumber('z', 36), tostring(tonumber('8', 8)), tostring(tonumber(nil)), tostring(tonumber(false))}
local n = 0 for i = 1, ARGV[1] do n = n + i end for i = '3', 1, '-1' do n = n * i end return n
for i = 1, {} do end
local a, b = 1, 2 a, b = b, a local t = {1, 2} t[1], t[2], a = t[2], t[1], t[1] return {a, b, t}
local i, t = 1, {} i, t[i] = i + 1, 20 local x, y, z x, y, z = (function() return 1, 2 end)() return {i, t, x, y, z == nil}
local n = 0 local function add() n = n + 1 end pcall(error) add() pcall(function() pcall(error) add() error() end) add() return n
local f pcall(function() local v = 7 f = function() return v end error() end) return f()
local tostring = function(v) return '<' .. tostring(v) .. '>' end return tostring(1)
local t = {} function t.f(a) return a end function t:g(a) return self.f(a) end return t:g(4)
local function f(...) return arg.n + #arg end return f(1, 2)
local function f(...) return select('#', ...), select(-1, ...), (...) end return {f(1, nil, 3)}
local fs = {} for i = 1, 3 do fs[i] = function() return i end end local n = 0 repeat local d = n n = n + 1 until d > 1 return {fs[1](), fs[3](), n}
local t = {} t[50000000] = 1 t[3] = 3 local before = #t t[2] = 2 t[1] = 1 local n = 0 for k, v in pairs(t) do n = n + k end return {before, #t, t[50000000], n, table.maxn(t)}
local t = {[3] = 'c', [1] = 'a', [2] = 'b', [9] = 'z', [0] = 'o', [-1] = 'm', [1.5] = 'f'} return {#t, t, t[9], t[0], t[-1], t[1.5]}
local t, n = {1, 2, a = 1, b = 2, [7] = 1, [9] = 1}, 0 for k in pairs(t) do t[k] = nil n = n + 1 end return {n, next(t) == nil}
local n = 0 for k in next, {1, 2} do n = n + k end return n
local t = {} t[nil] = 1
local t = {5, 2, 8} table.insert(t, 1, 9) table.insert(t, 4) table.sort(t) local r = {table.remove(t), table.remove(t, 1), table.remove({}) == nil} table.sort(t, function(a, b) return a > b end) return {r, t, table.concat(t, ', ', 2), table.getn(t)}
return table.concat({1, {}})
return {unpack({1, 2, 3}, 2)}
return unpack({}, 1, 10000)
local m = {__index = function(_, k) return k * 2 end, __newindex = function(t, k, v) rawset(t, k, v + 1) end, __concat = function(a, b) return 'c' end, __call = function(_, a) return a end, __tostring = function() return 's' end, __add = function() return 9 end} local t = setmetatable({}, m) t[5] = 1 return {t[4], t[5], 'a' .. 'b' .. t, t(3), tostring(t), '1' + t, getmetatable(t) == m}
return {pcall(function() return 1 .. {} end)}
return {pcall(function() return ({}) + 1 end)}
return {pcall(function() return 1 < 'a' end)}
return {pcall(function() return (nil).x end)}
return {xpcall(function() error({code = 4}) end, function(e) return e.code end)}
local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end return f(5000)
local co = coroutine.wrap(function(a) local b = coroutine.yield(a + 1) coroutine.yield(b * 2) return redis.call('ping') end) return {co(1), co(5), co()}
local co = coroutine.create(function() error('x') end) return {{coroutine.resume(co)}, coroutine.status(co), {coroutine.resume(co)}}
return {loadstring('return 1 + ...')(2), loadstring('(') == nil}
return string.format('%5d|%-5s|%05.1f|%x|%X|%q|%g|%g|%e|%c|%%|%.2s|%+d|%i|%s|%.0f|%5s', 3.7, 'a', 2.25, 255, -1, 'a"\n', 1e20, 0.1, 1.5, 65, 'abc', 1, '2', 1.5, 2^53, 'é')
return string.format('%d', 'x')
return string.format('%y', 1)
return string.rep()
return {('abc'):sub(-2), ('abc'):sub(2, 100), ('abc'):sub(0), ('abc'):sub(3, 2), ('aé'):upper(), ('AZ['):lower(), ('abc'):reverse(), ('ab'):rep(2), ('ab'):rep(-1), string.char(65, 0), string.len(12), ('abc'):byte(1, -1)}
return {{('a.b'):find('.', 1, true)}, {('ab'):find('', 10)}, {('ab'):gsub('%w', {a = 1})}, {('abc'):gsub('.', function(c) return c ~= 'b' and c:upper() end, 2)}, {('a b'):gsub('', '-')}}
return {math.floor(-1.5), math.ceil('1.2'), math.max(1, 3, 2), math.min(2, 1), math.fmod(-5, 3), math.log10(1000), tostring(math.huge), math.random(1), math.pow(2, 3), math.modf(3.5)}
math.random(0)
return {bit.band(0xff, 0x0f, 7), bit.bor(1, 2), bit.bxor(5, 1), bit.bnot(0), bit.lshift(1, 31), bit.rshift(-1, 28), bit.arshift(-256, 4), bit.rol(1, 33), bit.ror(1, 1), bit.bswap(1), bit.tobit(2^40 + 5), bit.tohex(255), bit.tohex(-1, -4), bit.band(1767225600123, 0xfff)}
return {struct.pack('>hI3<lbxsc2d!4bi', -2, 70000, -3, 1, 'ab', 'xyz', 1.5, 1, 2), struct.size('!8bdh'), {struct.unpack('>hBc0s', '\255\254\2abc\0')}, tostring(struct.unpack('f', struct.pack('f', 0.5)))}
return struct.pack('y', 1)
return struct.unpack('i', 'a')
return {cjson.encode({1, 'a/"\n\1\127é', {}, {a = {true, cjson.null}}, 1e15, 0.1, 1767225600123}), cjson.encode({[1] = 1, [3] = 3}), cjson.encode({[1.5] = 1}), cjson.encode(nil)}
return cjson.encode(cjson.decode(' [1e3, -0.5, "\\u00e9\\ud83d\\ude00\\n\\/", {"a": [null]}, [], false, 0x10, 01] '))
local r = {} for i, s in ipairs{'', '{"a" 1}', '[1,x]', '[1,]', '{,}', '{"a":1,}', '"\\q"', '"\\ud800"', '"a', '[1 2]', '1 2', '{1:2}', '-', 'tru', '[', '{"a":1]'} do r[i] = select(2, pcall(cjson.decode, s)) end return r
return cjson.decode(string.rep('[', 1001))
local a = {} a[1] = a return cjson.encode(a)
return cjson.encode({[1000] = 1})
return cjson.encode({[true] = 1})
return cjson.encode(0/0)
return cjson.encode(type)
return {cjson.decode('null') == cjson.null, type(cjson.null), cjson.encode_max_depth(), cjson.encode_sparse_array()}
return cmsgpack.pack(0, 127, 128, 256, 65536, 2^32, -1, -32, -33, -128, -129, -32769, -2^31 - 1, 0.5, 0.1, 1/0, 2^63, true, false, nil, '', ('x'):rep(32), ('x'):rep(256), {}, {1, {2}}, {a = 1}, {[2] = 1}, type)
local a = {} a[1] = a return cmsgpack.pack(a)
local t = {} for i = 1, 20 do t[i] = -i ^ 9 end return cjson.encode({cmsgpack.unpack(cmsgpack.pack(t, {a = {0.1, 0.5}}, ('x'):rep(40), 2^40))})
local t = cmsgpack.unpack('\148\1\192\3\192') return {t[1], t[2] == nil, t[3]}
local s = cmsgpack.pack(1, 2, 3) return {{cmsgpack.unpack_one(s)}, {cmsgpack.unpack_one(s, 2)}, {cmsgpack.unpack_limit(s, 2, 1)}}
return cmsgpack.unpack('\221\255\255\255\255')
return cmsgpack.unpack('\193')
return cmsgpack.pack()
local function g(x) local y = 5 x = x .. 'a' return {x, y} end return g('q')
local t = {7} local function g(x) x = t[x] return x end return g(1)
local function f() return 1, 2 end return #{1, x = f()}
