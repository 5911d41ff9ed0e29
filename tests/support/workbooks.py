"""Excel workbooks, from the rows of each sheet."""

import io

import openpyxl
import xlwt


def xlsx(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet{number}")
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def xls(rows):
    sheet = (book := xlwt.Workbook()).add_sheet("Sheet")
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            sheet.write(y, x, value)
    book.save(data := io.BytesIO())
    return data.getvalue()
