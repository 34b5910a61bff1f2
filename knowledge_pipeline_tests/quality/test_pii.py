from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.quality import count_pii, mask_document, mask_name, mask_text
from knowledge_pipeline_tests.chunking.documents import chunks, code, document, heading, paged, table

# Published examples, and numbers made up to satisfy their checksums.
ID, CARD, LONG_CARD, MOBILE = "11010519491231002X", "4111111111111111", "6222021234567890128", "13812345678"
TYPED = {
    "[PHONE]": [
        *(MOBILE, "138 1234 5678", "138-1234-5678", "138.1234.5678", "138 - 1234 - 5678", "1381 234 5678"),
        *(
            "１３８１２３４５６７８",
            "１３８－１２３４－５６７８",
            "138\u30001234\u30005678",
            "138–1234–5678",
            "138\u00a01234\u00a05678",
        ),
        *("+8613812345678", "+86 138 1234 5678", "+86-138-1234-5678", "(+86) 13812345678", "0086 13812345678"),
        *("8613812345678", "86-13812345678", "＋８６ １３８１２３４５６７８", "138\u200b12345678"),
        *("010-62345678", "010-12345678", "（010）6234 5678", "0755 8765 4321", "0571-8765432", "021-62345678-801"),
        *("01062345678", "+86 10 6234 5678", "86-10-62345678", "400-820-8820", "+86 (0)21 6234 5678"),
        *("+1 415 555 2671", "+1 (555) 123-4567", "(415) 555-2671", "415-555-2671", "415.555.2671", "1-800-555-0199"),
        *("415 555 2671", "415 555-2671", "415•555•2671", "138·1234·5678", "138_1234_5678", "138/1234/5678"),
        *("0412 345 678", "(02) 9876 5432", "0171/1234567", "030 12345678", "06-12345678", "079 123 45 67"),
        *("(11) 91234-5678", "8 (495) 123-45-67", "090 1234 5678", "0912-345-678"),
        *("+44 20 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958", "+33 1 23 45 67 89", "+49 30 901820"),
        *(
            "+852 9123 4567",
            "+81-3-1234-5678",
            "+14155552671",
            "02-788-4582",
            "07911 123456",
            "138 12345678",
            "86 138 12345678",
        ),
    ],
    "[EMAIL]": [
        *("ann@example.com", "Ann.O'Neil+news@mail.example.co.uk", "ANN@EXAMPLE.COM", f"{MOBILE}@example.cn"),
        *(
            "ａｎｎ＠ｅｘａｍｐｌｅ．ｃｏｍ",
            "ann＠example.com",
            "ann@example。com",
            "ann @ example.com",
            "ann@example. com",
        ),
        *("ann [at] example [dot] org", "{ann, bo}@example.org", "josé@example.es", "a@example.museum"),
    ],
    "[ID_CARD]": [
        *(ID, ID.lower(), "110105 19491231 002X", "110105-1949-1231-002X", "1101 0519 4912 3100 2X"),
        *("１１０１０５１９４９１２３１００２Ｘ", "440524198001010013"),
    ],
    "[BANK_CARD]": [
        *(
            CARD,
            "4111 1111 1111 1111",
            "4111-1111-1111-1111",
            "４１１１　１１１１　１１１１　１１１１",
            "5555555555554444",
        ),
        *(LONG_CARD, "6222 0212 3456 7890 128", "622202 1234567890128", "3782 822463 10005"),
    ],
}
AROUND = ["{}", "请联系{}谢谢", "Write to {}.", "见（{}），或", "a,{},7", "第1项：{}。2024年", '"{}"', "1. {}\n2. Next"]


@pytest.mark.parametrize(("mask", "value"), [(mask, value) for mask, values in TYPED.items() for value in values])
def test_a_value_is_masked_as_people_type_it(mask, value):
    assert [mask_text(text.format(value)) for text in AROUND] == [text.format(mask) for text in AROUND]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-15", "2024-01-15 13:45:00", "20240115", "20240115134500", "2019 2020 2021 2022", "1381-12-05"),
        *("202401151234567890", "2024011512345670", "112-1234567-1234567", f"SO{MOBILE}", f"ORD-{MOBILE}"),
        *(
            f"订单号：{MOBILE}",
            f"订单编号{CARD}",
            f"Order #{MOBILE}",
            f"order number is {CARD}",
            f"Tracking no. {MOBILE}",
        ),
        *(f"2024-{MOBILE}", f"{MOBILE}9", f"9{MOBILE}", f"{MOBILE}ab", f"0.{MOBILE}"),
        *("13,812,345,678.00", f"{MOBILE}.25", f"{MOBILE}元", f"¥{MOBILE}", f"$ {MOBILE}", "+1234567.89", "+12.5%"),
        *(
            "v1.38.1234.5678",
            "192.168.100.200",
            "10.1145/3292500.3330701",
            "ISBN 978-7-111-21382-6",
            "GB/T 3620.1-2016",
        ),
        *(
            "Mol Biol Cell 2001 12 3114 3125",
            "Parasitol 2002 18 129 135 11854091",
            "Science 1999 285 1573 1576",
            "增长+12345678",
            "1700000000",
            "1700000000000",
            "130 140 150 160 170",
            "0900-1700",
            "212 415 555 2671 30",
            "电话：2024-01-15 已回访",
            "手机 12000000 台",
        ),
        *(ID[:-1] + "1", "110105194913310021", CARD[:-1] + "2", "4111 1111 1111 1112"),
        *("logo@2x.png", "react@18.2.0", "thanks @ann.lee", "@app.route", "3 @ 4.50", "root@localhost"),
    ],
)
def test_other_numbers_and_signs_are_left_alone(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("电话：62345678、62345679", "电话：[PHONE]、[PHONE]"),
        ("Cell: 0412 345 678\n2. Next", "Cell: [PHONE]\n2. Next"),
        (f"Tel{MOBILE}Email:ann@example.com", "Tel[PHONE]Email:[EMAIL]"),
        (f"{MOBILE} 13912345678/137 1234 5678", "[PHONE] [PHONE]/[PHONE]"),
        ("Ann•ann@example.com•My cell is 6234 5678", "Ann•[EMAIL]•My cell is [PHONE]"),
        (f"7 {MOBILE} 28", "7 [PHONE] 28"),
        (f"1.{MOBILE}", "1.[PHONE]"),
        (f"{MOBILE}.0", "[PHONE].0"),
        (f"张三_{MOBILE}.pdf", "张三_[PHONE].pdf"),
        (f"订单联系电话{MOBILE}", "订单联系电话[PHONE]"),
        (f"Call to order: {MOBILE}", "Call to order: [PHONE]"),
        (f"证件编号{ID}", "证件编号[ID_CARD]"),
        ("4111 1111 1111 1111 12/29", "[BANK_CARD] 12/29"),
        ("卡号 1234 5678 9012 3452", "卡号 [BANK_CARD]"),
        ("ann@example.com\nexample.org is ours", "[EMAIL]\nexample.org is ours"),
        ("ann@example.com,bo@example.com", "[EMAIL],[EMAIL]"),
    ],
)
def test_the_words_around_a_number_decide_and_stay(text, masked):
    assert mask_text(text) == masked


@pytest.mark.parametrize(
    "value", [MOBILE, "138-1234-5678", "010-62345678", "+44 20 7946 0958", ID, CARD, "4111 1111 1111 1111", LONG_CARD]
)
def test_a_number_is_found_wherever_a_line_or_a_page_ends_in_it(value):
    mask = mask_text(value)
    for at in range(1, len(value)):
        first, second = f"请记下{value[:at]}".strip(), f"{value[at:]}，谢谢".strip()
        assert mask_text(f"{first}\n{second}") == f"请记下{mask}，谢谢"
        parsed = paged(PageKind.PAGE, [first], [], [second])
        assert [block.text for block in mask_document(parsed).blocks()] == [f"请记下{mask}", "，谢谢"]
        assert sum(count_pii(parsed).values()) == 1


@pytest.mark.parametrize("at", range(3, len("ann@mail.example.com")))
def test_an_address_is_found_wherever_a_line_ends_after_its_name(at):
    address = "ann@mail.example.com"
    assert mask_text(f"See {address[:at]}\n{address[at:]} now") == "See [EMAIL] now"


def test_a_cell_is_labelled_by_its_column_or_its_left_neighbour():
    parsed = document(
        table(["订单号", "Phone number", "备注"], [MOBILE, "62345678", CARD], ["Order", MOBILE, ""]),
        table(["传真", "62345679"]),
    )
    people, form = (block.table for block in mask_document(parsed).blocks())
    assert people.rows == ((MOBILE, "[PHONE]", "[BANK_CARD]"), ("Order", "[PHONE]", ""))
    assert form.header == ("传真", "[PHONE]")


def test_nothing_on_the_index_side_holds_a_value_even_where_a_cut_would_fall_in_it(canned_llm):
    parsed = document(
        heading(f"客户{MOBILE}"),
        f"他的号码是{MOBILE}和{ID}" * 3,
        code(f"card = '{CARD}'"),
        table(["ann@example.com"], [MOBILE]),
    )
    parsed = replace(parsed, layouts={"page": MOBILE})
    masked = mask_document(parsed)
    assert count_pii(parsed) == {"phone": 5, "id_card": 3, "bank_card": 1, "email": 1}
    assert (count_pii(masked), masked.layouts) == ({}, {})
    for strategy in ("fixed", "parent_child", "contextual"):
        for chunk in chunks(masked, strategy, ChunkTools(llm=canned_llm.llm()), chunk_size=20, chunk_overlap=5):
            texts = [chunk.indexed_text, chunk.parent_text, chunk.section_title, chunk.table, *canned_llm.prompts]
            assert not set(str(texts)) & set("0123456789@")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([MOBILE, "138", "1234", ID, " ", "-", "+", "(", "@", "a", ".com", "电话", "\n"])).map(
            "".join
        )
    )
)
def test_masking_keeps_the_blocks_and_leaves_one_mask_for_each_value_counted(texts):
    parsed = document(*texts)
    masked = [block.text for block in mask_document(parsed).blocks()]
    assert len(masked) == len(texts)
    assert "".join(masked).count("[") == sum(count_pii(parsed).values())


@pytest.mark.parametrize(
    "address",
    [
        "heike.lutz@bäckerei.example.org",
        "heike.lutz@ba\u0308ckerei.example.org",
        "rene\u0301e@example.org",
        "niamh.o’keeffe@example.org",
        "nguyễn.thị@trường.example.vn",
        "иван.петров@пример.рф",
        "ann@xn--e1afmkfd.xn--p1ai",
        "r&d@example.org",
        "of\ufb01ce@example.org",
        "anne\u00admarie@exam\u200bple.org",
        "anne-\nmarie@example.org",
        "张三@例子.中国",
    ],
)
def test_an_address_is_masked_whole_in_any_alphabet_and_typography(address):
    assert mask_text(f"Write to ‘{address}’ today.") == "Write to ‘[EMAIL]’ today."


@pytest.mark.parametrize(
    ("label", "number"),
    [
        ("Tél. : ", "01 99 00 47 12"),
        ("Te\u0301l.\u202f: ", "32 12 34 56"),
        ("TÉLÉPHONE PORTABLE : ", "0639980412"),
        ("Tél. fixe : ", "01.99.00.47.12"),
        ("Appelez le ", "0199004712"),
        ("Odile, ", "06 39 98 04 12"),
        ("Tel.-Nr.: ", "030/23125 678"),
        ("Telefonnummer: ", "089 / 99998-123"),
        ("Heike, ", "+49 30/23125678"),
        ("Teléfono: ", "912 34 56 78"),
        ("Móvil ", "612 345 678"),
        ("Celular: ", "(11) 91234-5678"),
        ("Тел.: ", "8 (495) 123-45-67"),
        ("電話番号：", "0312345678"),
        ("전화번호: ", "0212345678"),
        ("هاتف: ", "٠٥٠١٢٣٤٥٦٧"),
        ("☎️ ", "6234 5678"),
        ("Call Niamh on ", "01632 960123"),
        ("Niamh, ", "020 7946 0958"),
    ],
)
def test_a_phone_is_masked_as_other_countries_label_and_write_it(label, number):
    assert mask_text(f"{label}{number}.") == f"{label}[PHONE]."


@pytest.mark.parametrize(
    "text", ["Hôtel 12345678", "отель 12345678", "Tél. 01/02/2024", "Mobile users: 12345678", "01 02 03 04 05 06 07"]
)
def test_what_only_resembles_such_a_phone_stays(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "field",
    [
        *("Phone 1", "Emergency contact no.", "Phone 1 - Value", "Tel. No. 2", "Mobile of next of kin", "Cell 2"),
        *("Home Ph", "Work Cell"),
        *("mobilePhone", "phone.home", "home_phone_2", "contacts[2].phoneNumber", "phones[1].value", "PHONE_ALT"),
        *("Telephone during office hours", "Phone (business)", "Phone business", "Contact", "Telefon geschäftlich"),
        *("紧急联系人电话2", "联系电话（家庭或单位均可，必填）", "手机-备用", "联系号码", "TEL;TYPE=HOME"),
    ],
)
def test_a_column_or_a_key_with_a_phones_word_in_it_labels_a_phone(field):
    [block] = mask_document(document(table(["Name", field], ["Fay", "62345613"]))).blocks()
    assert block.table.rows == (("Fay", "[PHONE]"),)
    if "，" not in field:
        assert mask_text(f"user: Gus\n{field}: 62345613") == f"user: Gus\n{field}: [PHONE]"


@pytest.mark.parametrize(
    "field",
    [
        *(
            "Mobile cellular subscriptions",
            "Telephone subscribers (total)",
            "phone_count",
            "mobile.users",
            "Contact ID",
        ),
        *("iPhone 15", "Hotel 2", "Cell density", "手机销量", "移动电话用户", "电话费", "phoneOrderNumber"),
    ],
)
def test_a_column_or_a_key_that_counts_things_labels_no_phone(field):
    parsed = document(table(["Name", field], ["Fay", "62345613"]), f"{field}: 62345613")
    assert count_pii(parsed) == {}


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("值班电话：13812345624-13812345625，", "值班电话：[PHONE]-[PHONE]，"),
        ("13812345624_13812345625_13812345626", "[PHONE]_[PHONE]_[PHONE]"),
        ("138-1234-5624-138-1234-5625", "[PHONE]-[PHONE]"),
        ("13812345624-010-62345678", "[PHONE]-[PHONE]"),
        ("010-62345678-13812345625", "[PHONE]-[PHONE]"),
        ("电话：62345613-62345616～62345619", "电话：[PHONE]-[PHONE]～[PHONE]"),
        ("电话：62345613（办）62345616（宅）", "电话：[PHONE]（办）[PHONE]（宅）"),
        ('"phones": ["62345613", "62345616"]', '"phones": ["[PHONE]", "[PHONE]"]'),
        ("<homePhone>62345613</homePhone>", "<homePhone>[PHONE]</homePhone>"),
        ("type: mobile\nnumber: 62345613", "type: mobile\nnumber: [PHONE]"),
        ("/out?mail=lee35%40example.com&x=1", "/out?mail=[EMAIL]&x=1"),
        ("/go?to=%2Fout%3Fmail%3Dlee%252Bnews%2540example%2Ecom", "/go?to=%2Fout%3Fmail%3D[EMAIL]"),
        ("lee&#64;example&#x2e;com or lee\\u0040example.com", "[EMAIL] or [EMAIL]"),
        ("?n=%2B86%20138%201234%205678&m=a%2C13812345678%20b", "?n=[PHONE]&m=a%2C[PHONE]%20b"),
        ("?%E7%94%B5%E8%AF%9D=62345613", "?%E7%94%B5%E8%AF%9D=[PHONE]"),
        ("up 50%40 days, 6.02214076E+23, 4.5E+15", "up 50%40 days, 6.02214076E+23, 4.5E+15"),
        ("联系人及电话：张三 62345613", "联系人及电话：张三 [PHONE]"),
        ("Emergency contact: Jo Smith, 62345613", "Emergency contact: Jo Smith, [PHONE]"),
        ("Phone: see invoice 62345613", "Phone: see invoice 62345613"),
        ("WhatsApp 91234567 or contact us on 6234 5613", "WhatsApp [PHONE] or contact us on [PHONE]"),
        ("20240115-20240116", "20240115-20240116"),
    ],
)
def test_joined_and_encoded_values_are_masked(text, masked):
    assert mask_text(text) == masked


@pytest.mark.parametrize(
    ("column", "cell", "masked"),
    [
        *(("", shown, "[BANK_CARD]") for shown in ("4.11111111111111E+15", "4111111111111110", "6222021234567890000")),
        *(("Card", shown, "[BANK_CARD]") for shown in ("4.11111E+15", "4,111,111,111,111,110", f"{CARD}.00")),
        *(("", shown, "[ID_CARD]") for shown in ("4.4052419800101E+17", "440524198001010000")),
        *(("手机", shown, "[PHONE]") for shown in ("1.38123E+10", "13,812,345,678", f"{MOBILE}.00")),
        *(("", shown, shown) for shown in ("1.38E+10", "4000000000000000", "13,812,345,678")),
        *(("Account", shown, shown) for shown in ("1.23E+09", "13,812,345,678.00")),
        ("Amount", "4.11111111111111E+15", "4.11111111111111E+15"),
    ],
)
def test_a_value_is_masked_as_a_numeric_cell_shows_it(column, cell, masked):
    [block] = mask_document(document(table([column], [cell]))).blocks()
    assert block.table.rows == ((masked,),)


@pytest.mark.parametrize(
    ("label", "masked"),
    [(MOBILE, "[PHONE]"), (f"{MOBILE}-2", "[PHONE]-2"), (f"Tel {MOBILE}12", "Tel [PHONE]"), (f"{MOBILE}7", "[PHONE]7")],
)
def test_a_page_label_is_masked_and_counted(label, masked):
    parsed = document("Text")
    parsed = replace(parsed, pages=(replace(parsed.pages[0], label=label),))
    assert (mask_document(parsed).pages[0].label, count_pii(parsed)) == (masked, {"phone": 1})


@pytest.mark.parametrize("value", [MOBILE, "138-1234-5678", "138_1234_5678", "+8613812345678", ID, CARD])
@pytest.mark.parametrize("name", ["张三_{}", "CV-{}", "resume{}final", "20240115_{}_2", "2024-{}-25", "【前端】{}(1)"])
def test_a_name_is_masked_whatever_touches_the_number(name, value):
    assert mask_name(name.format(value)) == name.format(mask_text(value.replace("_", "")))


@pytest.mark.parametrize("name", ["IMG_20240115_134500", "2019_2020_2021", "scan 1700000000000", "2303.12345v2", "iv"])
def test_a_name_without_personal_data_stays(name):
    assert mask_name(name) == name
