import os

import redis

db = redis.Redis.from_url(os.environ["REDIS_URL"])
mine, other = db.lock("job", timeout=600), db.lock("job")
assert mine.acquire() and not other.acquire(blocking=False)
assert mine.extend(600) and db.ttl("job") > 600
assert mine.reacquire() and db.ttl("job") <= 600
mine.release()
assert other.acquire(blocking=False) and not mine.owned()
print("done")
