"""Words too common to search by, and the verbs that only frame a request."""

ENGLISH = """
    a about after also am an and any are as at be because been before being between both but by can could did do does
    doing during each for from had has have having he her here hers him his how i if in into is it its itself many me
    much my of on or other our ours she should so some such than that the their theirs them then there these they this
    those through to too us very was we were what when where whether which while who whom whose why will with would
    you your yours no nor not
"""
CHINESE = """
    的 地 得 了 着 过 吗 呢 吧 啊 呀 嘛 么 是 在 有 和 与 及 或 而 且 但 也 都 就 还 又 很 之 其 于 以 为 被 把
    对 从 向 所 等
    这 那 哪 谁 啥 几 个 些 我 你 您 他 她 它 们 我们 你们 他们 她们 它们
    这个 那个 这些 那些 这是 那是 这里 那里 这样 那样
    一个 一些 什么 什么样 为什么 为何 怎么 怎么样 怎样 如何 多少 哪个 哪些 哪里 哪儿 哪一 哪种 哪位 何时 是否 请问
    以及 或者 而且 但是 因为 所以 如果 就是 还是 的话 关于 对于
"""
STOP_WORDS = frozenset((ENGLISH + CHINESE).split())
REQUESTS = """
    answer assume calculate check clarify compare define describe elaborate explain find give list name please provide
    respond show state summarise summarize tell write
"""
REQUEST_WORDS = frozenset(REQUESTS.split())
