"""Small documents that come in editions."""

RULES = (
    "## Who may borrow\n\nAny member of staff may borrow a van for work. Book it a day ahead at the front desk.\n\n"
    "## Mileage\n\nPrivate trips cost {0} cents a kilometre, which is taken from the next salary.\n\n"
    "## Damage\n\nReport any damage before you hand back the keys, and take photographs of it.\n"
)
CHINESE_RULES = (
    "## 适用范围\n\n本办法适用于因公借用车辆的员工，借车应当提前一天到前台登记。\n\n"
    "## 费用\n\n因私用车的，每公里收取{0}元，从下月工资中扣除。\n\n"
    "## 损坏\n\n车辆如有损坏，应当在归还钥匙前拍照并报告。\n"
)


def van_rules(cents, line, title="Van rules", more=""):
    return f"# {title}\n\n{line}\n\n{RULES.format(cents)}{more}"


def chinese_rules(yuan, line, title="车辆借用办法"):
    return f"# {title}\n\n{line}\n\n{CHINESE_RULES.format(yuan)}"


def mail(number, day, text, subject="Re: Stock count", refers_to=1):
    references = f"References: <{refers_to}@example.com>\n" if refers_to != number else ""
    return (
        f"From: depot@example.com\nTo: all@example.com\nSubject: {subject}\nDate: {day} Mar 2024 09:00:00 +0000\n"
        f"Message-ID: <{number}@example.com>\n{references}\n{text}\n"
    )
