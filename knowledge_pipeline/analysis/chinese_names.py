"""Finds the names of people, places and organisations in Chinese, which has no capitals to show them."""

from collections.abc import Iterator
from itertools import pairwise

from knowledge_pipeline.analysis.stop_words import STOP_WORDS
from knowledge_pipeline.analysis.terms import UNSPACED_RUN

NAME_TAGS = ("nr", "ns", "nt")  # rjieba's tags for people, places and organisations
COMPANY_WORDS = ("公司", "有限公司", "集团", "股份", "实业", "科技", "物流", "贸易", "银行", "医院", "大学")
# Ordinary words that rjieba's dictionary lists as names.
_MISTAGGED = """
    日志 索引 关联 城市 长度 修正 许可 许可证 东西 陈述 海关 新建 公允 入口 申请人 公正 格式化 加密 外国 入门 加盟 维度
    顾问 道德 上市 上市公司 交易所 诸如 深度 高亮 权威 福利 契约 荣誉 中断 白名单 杜绝 明白 文明 高峰 旧版本 新版本
    之日起 采取措施 布尔 布尔值 美丽 连贯 英里 卫星 海洋 安静 宣传 太阳 青春 智能 智慧 周转 高级 保安 查号 分公司
"""
NO_NAMES = STOP_WORDS | set(_MISTAGGED.split())


def chinese_names(text: str) -> Iterator[str]:
    """Yield the names in a text. A noun before a word such as `公司` is taken for a company's name."""
    for run in UNSPACED_RUN.findall(text):
        import rjieba

        for (word, tag), (after, _) in pairwise([*rjieba.tag(run), ("", "")]):
            is_company = after in COMPANY_WORDS and tag.startswith("n") and word not in COMPANY_WORDS
            if len(word) > 1 and (tag.startswith(NAME_TAGS) or is_company) and word not in NO_NAMES:
                yield word
