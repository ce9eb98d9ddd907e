import pytest

from app.domain.contacts import contact_kind, looks_like_contact

NAMES = {
    "phone": "phone customer_phone phoneNumber customerphone mobile tel sđt SĐT_người_nhận phone2 "
    "so_dien_thoai sodienthoai điện_thoại contact_number",
    "name": "name recipientName customer_name first_name fullname họ_tên ho_va_ten ten_khach_hang "
    "tên_người_nhận receiver",
    "email": "email E-Mail customer_email_address",
    "address": "address shipping_address address_line_1 street dia_chi địa_chỉ_giao_hàng",
    None: "product_name hub_name mobile_app address_district postcode phone_verified has_phone "
    "is_mobile address_type tên_hàng ten_kho hotel customer_id email_opt_in distance_to_address",
}


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for kind, names in NAMES.items() for name in names.split()]
)
def test_a_contact_detail_is_known_by_its_name(name, kind):
    assert contact_kind(name) == kind


@pytest.mark.parametrize(
    "value", ["0901234567", "0901 234 567", "+84 90 123 4567", "(028) 3822 1234", "a.b@example.com"]
)
def test_phones_and_emails_are_known_by_their_shape(value):
    assert looks_like_contact(value)


@pytest.mark.parametrize(
    "value",
    ["04106", "01310-100", "1250000000", "03.04.2026 14", "2026-04-03", "2@3", "0.123456789"],
)
def test_codes_amounts_and_dates_are_not_contacts(value):
    assert not looks_like_contact(value)
